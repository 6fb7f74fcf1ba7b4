/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Whatever the kernel sends becomes a JSON object at once. Filters and the text
 * output work from those, so -j always has all that the text has.
 */
#ifndef IBCM_H
#define IBCM_H

#include <err.h>
#include <inttypes.h>
#include <json.h>
#include <netinet/in.h>
#include <rdma/ib_cm_netlink.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define PRINTF_LIKE(n)		__attribute__((format(printf, n, n + 1)))
#define EXIT_USAGE		2
#define US_PER_SECOND		1000000
#define MODULE			"/sys/module/ib_cm"
#define HOST_NETNS		"host"
#define SCRIPTS			"/usr/lib/ib-cm"
/* This goes before a command, since Debian keeps kmod's programs out of a user's PATH. */
#define WITH_SBIN		"PATH=/usr/sbin:/sbin:/usr/bin:/bin; "

/* Returned by value, so that a call can be an argument: words(...).text */
struct words {
	char text[160];
};

/* These are IP addresses or GIDs. Only a host name gives more than one. */
struct addresses {
	struct in6_addr *addresses;
	size_t count;
	unsigned int bits;
	unsigned int port;		/* 0 for any */
	uint32_t scope;
};

struct filter {
	const char *device;
	unsigned int device_port;	/* 0 for any */
	const char *state;
	const char *cause;
	struct addresses local;
	/* The peer is one of these three. */
	struct addresses peer;
	uint64_t guid;
	uint32_t lid;
	bool has_port, has_service, has_id;
	unsigned int port;
	uint64_t service_id;
	uint32_t id;
	/* These may stand in place of local. */
	uint64_t local_guid;
	uint32_t local_lid;
	/* "*" is how a listener's row shows an address that it lacks. */
	bool local_is_star, peer_is_star;
	bool service_may_be_port;
	uint64_t service_mask;		/* 0 unless it is given */
	uint32_t qpn, local_qpn, remote_qpn;
	const char *owner, *consumer, *process, *cgroup;
	bool with_subgroups, wants_host;
	uint32_t pid, netns;
	uint64_t since_us;
};

extern struct options {
	bool json, pretty, colour, prometheus, to_stock, dry_run, mask, serve, has_filter;
	const char *file;
	const char *peer_name;		/* as typed, and safe to print */
	uint64_t interval_us, timeout_us;
	uint64_t count;			/* 0 for no limit */
	unsigned int buffer_kib;
	struct filter filter;
} options;

/* It must take a reference to keep the object. */
typedef void receiver(json_object *object, void *context);

/* The commands. Each returns the exit status. */
int run_list(void);
int run_why(void);
int run_show(void);
int run_watch(void);
int run_capture(void);
int run_stats(void);
int run_status(void);
int run_switch(void);
int run_ping(void);
int run_close(void);

/* parse.c. All but the first exit if the text is no good. */
bool read_ip(const char *text, struct in6_addr *address);
uint64_t parse_number(const char *what, const char *text, uint64_t least, uint64_t most);
uint64_t parse_seconds(const char *what, const char *text, double least, double most);
void parse_device(const char *text);
void parse_state(const char *text);
void parse_cause(const char *text);
void parse_peer(const char *text);
void parse_local(const char *text);
void parse_port(const char *text);
void parse_service(const char *text);
void parse_id(const char *text);
void parse_qpn(const char *text);
void parse_owner(const char *text);
void parse_consumer(const char *text);
void parse_process(const char *text);
void parse_pid(const char *text);
void parse_netns(const char *text);
void parse_cgroup(const char *text);

/* since.c */
void parse_since(const char *text);

/* device.c */
void resolve_device(bool may_be_gone);

/* netns.c */
uint32_t netns_at(const char *path);
uint32_t own_netns(void);
uint32_t netns_named(const char *name);
void name_netns(json_object *object);

/* nldev.c */
json_object *bindings_of(json_object *listener);

/* listeners.c */
void describe_users(json_object *listener);
void choose_user(json_object *listener, size_t index);

/* filter.c */
bool is_established(const char *state);
bool passes_as_it_is(json_object *object);
bool passes_filter(json_object *object);

/* netlink.c */
struct tally {
	uint64_t shown, missed;
};

bool sees_all(void);
void dump(uint8_t command, receiver *receive, void *context);
json_object *get_connection(uint32_t id);
int close_connection(uint32_t id, uint32_t remote_id);
void catch_interrupts(void);
bool is_interrupted(void);
void join(const char *group);
struct tally follow(receiver *receive, void (*note_gap)(uint64_t missed), void *context);

/* attributes.c */
struct nlmsghdr;
json_object *message_to_object(const struct nlmsghdr *header);

/* object.c. A member that is missing reads as NULL, "" or 0. */
json_object *new_object(void);
json_object *member(json_object *object, const char *name);
json_object *child(json_object *object, const char *name, json_type type);
const char *string(json_object *object, const char *name);
uint64_t number(json_object *object, const char *name);
bool is(json_object *object, const char *name, const char *value);
void set(json_object *object, const char *name, json_object *value);
void set_string(json_object *object, const char *name, const char *value);
void set_number(json_object *object, const char *name, uint64_t value);
void copy_member(json_object *to, json_object *from, const char *name);
size_t length(json_object *array);
json_object *element(json_object *array, size_t index);
void print_json(json_object *object);
void print_json_element(json_object *object);
void end_json_array(void);

/* words.c */
enum colour { PLAIN, BOLD, FAINT, RED, GREEN, YELLOW };

const char *paint(enum colour colour);
enum colour colour_of_state(const char *state);
PRINTF_LIKE(1) struct words words(const char *format, ...);
char *escape(const char *text, size_t size);
struct words upper(const char *name);
struct words duration(uint64_t us);
struct words clock_time(uint64_t us, bool precise);
struct words place(json_object *object);
struct words host(json_object *end);
struct words endpoint(json_object *end);
struct words service(json_object *object);
struct words awaited(json_object *connection);
struct words owner_name(json_object *object);
const char *netns_name(json_object *object);
void print_owner(const char *before, json_object *object);

/* table.c */
struct table {
	FILE *cells;
	char *text;
	size_t size, columns, nr_cells;
	int widths[16];
};

void begin_table(struct table *table, const char *const *titles);
void add_coloured_cell(struct table *table, enum colour colour, const char *text);
void add_cell(struct table *table, const char *text);
void print_table(struct table *table);

/* list.c. With -j these print an array instead. */
void begin_list(struct table *table);
void list_one(json_object *id, void *table);
void end_list(struct table *table);

/* explain.c */
void explain(json_object *failure);

/* stats.c */
#define PERCENTILES	4

extern const struct percentile {
	const char *name;
	unsigned int percent;
} percentiles[PERCENTILES];

/* prometheus.c */
void print_prometheus(json_object *ports);

/* modules.c */
struct words read_file(const char *path);
json_object *names_of(const char *pattern);
json_object *loaded_module(void);
json_object *next_module(void);
bool has_new_stack(void);

/* holders.c */
void add_with_holders(json_object *modules, const char *module);

/* status.c */
void exit_unless_ours_is_loaded(void);

#endif /* IBCM_H */
