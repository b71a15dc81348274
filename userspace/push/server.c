// SPDX-License-Identifier: GPL-2.0-or-later
#include "push/server.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/macros.h"

#define QUOTED_BYTES 400

/* libcurl and its TLS library would add megabytes to every recorder, so only push loads them. */
#define CURL_FUNCTIONS(each)                                                                       \
	each(easy_init) each(easy_setopt) each(easy_perform) each(easy_getinfo) each(easy_cleanup) \
		each(easy_strerror) each(url) each(url_set) each(url_get) each(url_cleanup)        \
			each(slist_append) each(slist_free_all) each(free)
#define DECLARE(name) typeof(curl_##name) *name;
#define LOOK_UP(name) curl.name = dlsym(library, "curl_" #name);

static struct {
	CURL_FUNCTIONS(DECLARE)
} curl;

struct server {
	CURL *transfer;
	CURLU *url;
	struct curl_slist *headers;
	struct buffer identity, text;
	char transport_error[CURL_ERROR_SIZE];
	char reply[QUOTED_BYTES]; /* its start */
};

static int load_curl(struct error *error)
{
	static void *library;

	library = dlopen("libcurl.so.4", RTLD_NOW);
	if (!library)
		return refuse(error, "cannot load libcurl: %s; install it (Debian: libcurl4)",
			      dlerror());
	CURL_FUNCTIONS(LOOK_UP)
	return 0;
}

/* Copies a part of the URL to the server's scratch text; "" if it has none. */
static char *url_part(struct server *server, CURLUPart which)
{
	char *part = NULL;

	curl.url_get(server->url, which, &part, 0);
	buffer_clear(&server->text);
	buffer_printf(&server->text, "%s", part ?: "");
	curl.free(part);
	return server->text.failed ? (char *)"" : (char *)server->text.data;
}

/* People paste the server's address, with or without a slash, or the endpoint's. */
static int aim_at_ingest(struct server *server)
{
	const char *path = url_part(server, CURLUPART_PATH);
	size_t *length = &server->text.size, tail = strlen("/ingest");

	while (*length && path[*length - 1] == '/')
		--*length;
	if (*length >= tail && !strncmp(path + *length - tail, "/ingest", tail))
		*length -= tail;
	return buffer_printf(&server->text, "/ingest") ||
	       curl.url_set(server->url, CURLUPART_PATH, (char *)server->text.data, 0);
}

static int set_url(struct server *server, const char *url, struct error *error)
{
	if (curl.url_set(server->url, CURLUPART_URL, url, 0) ||
	    (strcmp(url_part(server, CURLUPART_SCHEME), "http") != 0 &&
	     strcmp(url_part(server, CURLUPART_SCHEME), "https") != 0) ||
	    *url_part(server, CURLUPART_QUERY) || aim_at_ingest(server))
		return refuse(
			error,
			"--pyroscope takes a server's address, such as https://pyroscope.example.com:4040, with no query");
	if (*url_part(server, CURLUPART_USER) || *url_part(server, CURLUPART_PASSWORD))
		return refuse(
			error,
			"--pyroscope: every user can read a command line; give the password with --credentials FILE");
	return 0;
}

static size_t keep_reply(char *data, size_t size, size_t count, void *context)
{
	struct server *server = context;

	strncat(server->reply, data,
		MIN(size * count, sizeof(server->reply) - 1 - strlen(server->reply)));
	return size * count;
}

static bool add_header(struct server *server, const char *start, const char *value)
{
	struct curl_slist *longer = NULL;

	buffer_clear(&server->text);
	if (!buffer_printf(&server->text, "%s%s", start, value))
		longer = curl.slist_append(server->headers, (char *)server->text.data);
	if (longer)
		server->headers = longer;
	return longer;
}

#define SET(option, value) (curl.easy_setopt(server->transfer, CURLOPT_##option, value) == CURLE_OK)

/* libcurl checks certificates and follows no redirect unless it is told otherwise. */
static bool configure(struct server *server, const struct server_options *options)
{
	const char(*values)[CREDENTIAL_SIZE] = options->credentials->values;

	return add_header(server, "Content-Type: ", "binary/octet-stream") &&
	       add_header(server, "Expect:", "") &&
	       (!*values[CREDENTIAL_TOKEN] ||
		add_header(server, "Authorization: Bearer ", values[CREDENTIAL_TOKEN])) &&
	       (!*values[CREDENTIAL_TENANT] ||
		add_header(server, "X-Scope-OrgID: ", values[CREDENTIAL_TENANT])) &&
	       (!*values[CREDENTIAL_USER] || (SET(USERNAME, values[CREDENTIAL_USER]) &&
					      SET(PASSWORD, values[CREDENTIAL_PASSWORD]))) &&
	       (!options->certificates || SET(CAINFO, options->certificates)) &&
	       SET(HTTPHEADER, server->headers) && SET(USERAGENT, "jfrprof/" JFRPROF_VERSION) &&
	       SET(TIMEOUT_MS, (long)MAX(options->timeout_ns / NSEC_PER_MSEC, 1)) &&
	       SET(ERRORBUFFER, server->transport_error) && SET(WRITEFUNCTION, keep_reply) &&
	       SET(WRITEDATA, server);
}

int server_open(struct server **result, const struct server_options *options, struct error *error)
{
	struct server *server;
	int err = load_curl(error);

	*result = server = err ? NULL : mem_calloc(MEM_REPORT, 1, sizeof(*server));
	if (!server)
		return err ?: refuse(error, "out of memory");
	server->identity = server->text = BUFFER_INIT(MEM_REPORT);
	server->transfer = curl.easy_init();
	server->url = curl.url();
	if (!server->transfer || !server->url || !configure(server, options))
		return refuse(error, "cannot set up libcurl");
	err = set_url(server, options->url, error);
	if (!err && buffer_printf(&server->identity, "%s %s", url_part(server, CURLUPART_URL),
				  options->credentials->values[CREDENTIAL_TENANT]))
		return refuse(error, "out of memory");
	return err;
}

void server_close(struct server *server)
{
	if (!server)
		return;
	curl.easy_cleanup(server->transfer);
	curl.url_cleanup(server->url);
	curl.slist_free_all(server->headers);
	buffer_free(&server->identity);
	buffer_free(&server->text);
	mem_free(MEM_REPORT, server);
}

const char *server_identity(const struct server *server)
{
	return (const char *)server->identity.data;
}

static bool add_parameter(struct server *server, const char *name, const char *value)
{
	buffer_clear(&server->text);
	return !buffer_printf(&server->text, "%s=%s", name, value) &&
	       !curl.url_set(server->url, CURLUPART_QUERY, (char *)server->text.data,
			     CURLU_APPENDQUERY | CURLU_URLENCODE);
}

/* The server takes the time from the profile, to the nanosecond; these two only have to be there. */
static bool add_time(struct server *server, const char *name, int64_t ns)
{
	char seconds[24];

	snprintf(seconds, sizeof(seconds), "%" PRId64, ns / (int64_t)NSEC_PER_SEC);
	return add_parameter(server, name, seconds);
}

static bool prepare(struct server *server, const struct push_request *request)
{
	return !curl.url_set(server->url, CURLUPART_QUERY, NULL, 0) &&
	       add_parameter(server, "name", request->series) &&
	       add_time(server, "from", request->from_ns) &&
	       add_time(server, "until", request->until_ns) &&
	       add_parameter(server, "format", "pprof") &&
	       add_parameter(server, "spyName", "jfrprof") &&
	       SET(URL, url_part(server, CURLUPART_URL)) && SET(POSTFIELDS, request->body.data) &&
	       SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
}

static void judge_status(struct server *server, struct server_answer *answer)
{
	const char *remedy = "";
	curl_off_t seconds = 0;
	long status = 0;

	curl.easy_getinfo(server->transfer, CURLINFO_RESPONSE_CODE, &status);
	curl.easy_getinfo(server->transfer, CURLINFO_RETRY_AFTER, &seconds);
	answer->retry_after_ns = MIN(MAX(seconds, 0), INT32_MAX) * NSEC_PER_SEC;
	if (status / 100 == 2) {
		answer->verdict = SERVER_ACCEPTED;
	} else if (status == 413 || status == 422) {
		answer->verdict = SERVER_REJECTED;
	} else if (status != 408 && status != 429 && status / 100 != 5) {
		answer->verdict = SERVER_MISCONFIGURED;
		remedy = status == 401 || status == 403 ?
				 "; check the credentials" :
				 "; check the address given to --pyroscope";
	}
	server->reply[strcspn(server->reply, "\r\n")] = '\0';
	refuse(&answer->cause, "the server answered %ld%s%s%s", status, *server->reply ? ": " : "",
	       server->reply, remedy);
}

void server_send(struct server *server, const struct push_request *request,
		 struct server_answer *answer)
{
	CURLcode result;
	bool is_untrusted;

	*answer = (struct server_answer){ .verdict = SERVER_UNAVAILABLE };
	*server->reply = *server->transport_error = '\0';
	result = prepare(server, request) ? curl.easy_perform(server->transfer) :
					    CURLE_OUT_OF_MEMORY;
	if (result == CURLE_OK) {
		judge_status(server, answer);
		return;
	}
	is_untrusted =
		result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
	if (is_untrusted)
		answer->verdict = SERVER_MISCONFIGURED;
	refuse(&answer->cause, "%s%s",
	       *server->transport_error ? server->transport_error : curl.easy_strerror(result),
	       is_untrusted ?
		       "; name the authority that signed the server's certificate with --cacert" :
		       "");
}
