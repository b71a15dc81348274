// SPDX-License-Identifier: GPL-2.0-or-later
/* Connects to a recorder's socket as a stuck client would, and waits to be disconnected. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	char byte;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", argc == 2 ? argv[1] : "");
	if (connect(fd, (struct sockaddr *)&address, sizeof(address))) {
		perror("silent_client SOCKET");
		return EXIT_FAILURE;
	}
	return read(fd, &byte, 1) ? EXIT_FAILURE : EXIT_SUCCESS;
}
