/* SPDX-License-Identifier: GPL-2.0 */
/* A channel's file descriptor is the program's to poll. The calls fail as the kernel's would. */
#ifndef PROXY_FORWARD_H
#define PROXY_FORWARD_H

#include <stdbool.h>
#include <sys/types.h>

#define SOCKET_VARIABLE	"IBCM_PROXY_SOCKET"

/* These two take no lock for any other file, so that a signal handler may use those. */
bool is_channel(int fd);
void forward_close(int fd);

int forward_open(void);
dev_t forward_device(void);
ssize_t forward_write(int fd, const void *bytes, size_t len);

#endif /* PROXY_FORWARD_H */
