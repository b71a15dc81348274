"""The README, the manual and the Debian packages all ask for what the bare root is built with."""

import re

import pytest

from framework import TOP

BUILD_LIST = "tests/packages/build.txt"


@pytest.mark.parametrize("page", ["README.md", "docs/install.md"])
def test_the_install_line_takes_the_build_list(page):
    assert f"apt install $(cat {BUILD_LIST})" in (TOP / page).read_text()


def test_the_debian_packages_depend_on_every_library_of_the_build_list():
    control = (TOP / "packaging/debian/control").read_text()
    (depends,) = re.findall(r"^Build-Depends:(.*(?:\n .*)*)", control, re.M)
    libraries = re.compile(r"[\w.+-]+-dev\b")
    listed = libraries.findall((TOP / BUILD_LIST).read_text())
    assert listed and set(libraries.findall(depends)) == set(listed)
