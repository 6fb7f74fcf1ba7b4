// SPDX-License-Identifier: GPL-2.0
/*
 * These stand in for the C library's calls on /dev/infiniband/rdma_cm. The program keeps its
 * own librdmacm, however it has loaded that.
 */

/* The headers would rename or wrap the functions that are defined here. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#undef _TIME_BITS

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "forward.h"

static struct {
	int (*open)(const char *path, int flags, ...);
	int (*open64)(const char *path, int flags, ...);
	int (*fstat)(int fd, struct stat *file);
	int (*fstat64)(int fd, struct stat64 *file);
	ssize_t (*write)(int fd, const void *bytes, size_t len);
	int (*close)(int fd);
} next;

/* Another library's constructor may come first, and a signal handler must find this done. */
static void __attribute__((constructor)) find_next(void)
{
	static _Atomic bool is_done;

	if (is_done)
		return;
	next.open = dlsym(RTLD_NEXT, "open");
	next.open64 = dlsym(RTLD_NEXT, "open64");
	next.fstat = dlsym(RTLD_NEXT, "fstat");
	next.fstat64 = dlsym(RTLD_NEXT, "fstat64");
	next.write = dlsym(RTLD_NEXT, "write");
	next.close = dlsym(RTLD_NEXT, "close");
	is_done = true;
}

static int open_with(typeof(open) **call, const char *path, int flags, va_list rest)
{
	bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;

	find_next();
	if (path && !strcmp(path, CM_DEVICE))
		return forward_open();
	return (*call)(path, flags, has_mode ? va_arg(rest, mode_t) : 0);
}

int open(const char *path, int flags, ...)
{
	va_list rest;
	int fd;

	va_start(rest, flags);
	fd = open_with(&next.open, path, flags, rest);
	va_end(rest);
	return fd;
}

int open64(const char *path, int flags, ...)
{
	va_list rest;
	int fd;

	va_start(rest, flags);
	fd = open_with(&next.open64, path, flags, rest);
	va_end(rest);
	return fd;
}

int fstat(int fd, struct stat *file)
{
	find_next();
	if (!is_channel(fd))
		return next.fstat(fd, file);
	*file = (struct stat){ .st_mode = S_IFCHR | 0666, .st_rdev = forward_device() };
	return 0;
}

int fstat64(int fd, struct stat64 *file)
{
	find_next();
	if (!is_channel(fd))
		return next.fstat64(fd, file);
	*file = (struct stat64){ .st_mode = S_IFCHR | 0666, .st_rdev = forward_device() };
	return 0;
}

ssize_t write(int fd, const void *bytes, size_t len)
{
	find_next();
	return is_channel(fd) ? forward_write(fd, bytes, len) : next.write(fd, bytes, len);
}

int close(int fd)
{
	int error = errno;

	find_next();
	forward_close(fd);
	errno = error;
	return next.close(fd);
}
