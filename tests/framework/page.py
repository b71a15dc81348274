"""What a page of `jfrprof report` has to say, without a browser."""

import base64
import re
import zlib


def unpacked(output):
    """The output with the text that a page in it holds compressed in place of its markup."""

    def text_of(page):
        data = re.search(r'<script id="data"[^>]*>([^<]*)', page[0])[1]
        return zlib.decompress(base64.b64decode(data)).partition(b"\0")[0].decode()

    return re.sub(r"<!DOCTYPE html>.*</html>", text_of, output, flags=re.DOTALL)
