// SPDX-License-Identifier: GPL-2.0
/*
 * Each client has a seat in a file that all the daemon's processes map. The limits so hold
 * across restarts, which those processes outlive.
 *
 * A process holds a lock on the byte of its seat's number, which shows that it lives. A flock()
 * on the file guards the taking and clearing of seats, and the refusing of a connection.
 */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon.h"

#define FILE_NAME	"seats"
#define SEAT_GROUPS	252

/* The processes of an earlier release use these too, so the layout must stay. */
struct seat {
	_Atomic uint32_t is_taken;
	_Atomic uint32_t connections;
	uint32_t uid;
	uint32_t nr_groups;	/* With more than fit, it counts for every group. */
	uint32_t groups[SEAT_GROUPS];
};

static struct {
	_Atomic uint32_t generation;
	uint32_t nr_used;	/* Reading further would fill the file's holes. */
	struct seat seats[MOST_CLIENTS];
} *hall;

static struct seat *own;
static int own_file = -1;

static int open_file(void)
{
	return openat(state_folder, FILE_NAME, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
}

void seats_init(void)
{
	int fd = open_file();

	if (fd < 0 || ftruncate(fd, sizeof(*hall)))
		err(EXIT_FAILURE, "cannot make the table of clients");
	hall = mmap(NULL, sizeof(*hall), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (hall == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the table of clients");
	close(fd);
}

/* It counts the changes of the rules. */
_Atomic uint32_t *seats_generation(void)
{
	return &hall->generation;
}

static struct flock lock_of(const struct seat *seat)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = seat - hall->seats, .l_len = 1 };
}

static void clear_seats_of_the_dead(void)
{
	for (struct seat *seat = hall->seats; seat < hall->seats + hall->nr_used; seat++) {
		struct flock lock = lock_of(seat);

		if (seat->is_taken && seat != own && !fcntl(own_file, F_OFD_GETLK, &lock) &&
		    lock.l_type == F_UNLCK)
			seat->is_taken = false;
	}
}

static bool counts_for(const struct seat *seat, const struct rule *rule)
{
	if (rule->who != GROUP)
		return seat->uid == client.uid;
	for (uint32_t i = 0; i < seat->nr_groups && i < SEAT_GROUPS; i++)
		if (seat->groups[i] == rule->id)
			return true;
	return seat->nr_groups > SEAT_GROUPS;
}

static bool is_exceeded(const struct rule *rule)
{
	uint64_t count = 0;

	for (const struct seat *seat = hall->seats; seat < hall->seats + hall->nr_used; seat++)
		if (seat->is_taken && counts_for(seat, rule))
			count += seat->connections;
	return count > rule->limit;
}

/* Returns NULL, or which limit is reached. */
static const char *lack_of_seats(void)
{
	unsigned int all = 0, users = 0;

	for (const struct seat *seat = hall->seats; seat < hall->seats + hall->nr_used; seat++) {
		all += seat->is_taken;
		users += seat->is_taken && seat->uid == client.uid;
	}
	if (all >= options.max_clients)
		return "the daemon has as many clients as it may (--max-clients)";
	if (users >= options.max_user_clients)
		return "the user has as many clients as one may (--max-user-clients)";
	return NULL;
}

/* A process that has just left its seat may still hold the lock. */
static struct seat *lock_free_seat(void)
{
	for (struct seat *seat = hall->seats; seat < hall->seats + MOST_CLIENTS; seat++) {
		struct flock lock = lock_of(seat);

		if (seat->is_taken)
			continue;
		if (!fcntl(own_file, F_OFD_SETLK, &lock))
			return seat;
		if (errno != EAGAIN)
			break;
	}
	return NULL;
}

static void fill_in(struct seat *seat)
{
	seat->connections = 0;
	seat->uid = client.uid;
	seat->nr_groups = client.nr_groups;
	for (uint32_t i = 0; i < client.nr_groups && i < SEAT_GROUPS; i++)
		seat->groups[i] = client.groups[i];
	if (seat == hall->seats + hall->nr_used)
		hall->nr_used++;
	seat->is_taken = true;
}

/* Returns NULL, or why not. A child inherits the seat, and seat_forget() must follow. */
const char *seat_take(void)
{
	const char *lack;

	own_file = open_file();
	if (own_file < 0 || flock(own_file, LOCK_EX))
		return "the daemon cannot open its table of clients";
	if (lack_of_seats())
		clear_seats_of_the_dead();
	lack = lack_of_seats();
	own = lack ? NULL : lock_free_seat();
	if (own)
		fill_in(own);
	flock(own_file, LOCK_UN);
	return own ? NULL : lack ?: "the daemon cannot lock its table of clients";
}

void seat_forget(void)
{
	close(own_file);
	own = NULL;
}

void seat_leave(void)
{
	own->is_taken = false;
}

static const struct rule *first_exceeded(const struct rule *const *limits)
{
	while (*limits && !is_exceeded(*limits))
		limits++;
	return *limits;
}

/*
 * Returns NULL, or the first of the @limits that leaves no room. They end with NULL. To count
 * first keeps two processes from taking the last room, and the lock from both giving it up.
 */
const struct rule *seat_add_connection(const struct rule *const *limits)
{
	const struct rule *limit;

	own->connections++;
	if (!first_exceeded(limits))
		return NULL;
	if (flock(own_file, LOCK_EX))
		cut_off(errno, "the daemon cannot lock its table of clients: %m");
	clear_seats_of_the_dead();
	limit = first_exceeded(limits);
	if (limit)
		own->connections--;
	flock(own_file, LOCK_UN);
	return limit;
}

void seat_remove_connection(void)
{
	own->connections--;
}
