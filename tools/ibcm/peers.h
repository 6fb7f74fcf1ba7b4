/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PEERS_H
#define PEERS_H

#include "ibcm.h"

int run_peers(void);
int run_top(void);
int run_times(void);

/* peers.c. A peer's member "health" is one of these names, of which the worst is last. */
enum health { HEALTH_OK, HEALTH_LOSSY, HEALTH_SILENT, HEALTH_UNREACHABLE, HEALTHS };

extern const char *const health_names[HEALTHS];

enum health health_of(json_object *peer);
json_object *get_peers(void);
int compare_health(json_object *one, json_object *other);
int compare_numbers(json_object *one, json_object *other, const char *const *names);
int compare_troubles(const void *one, const void *other);
int compare_peers(const void *one, const void *other);
void begin_peer_row(struct table *table, json_object *peer);
void end_peer_row(struct table *table, json_object *peer);
/* Names the peers that lose messages or are silent, if there are any. */
void remark_on_sick_peers(void);

/* times.c */
void parse_grouping(const char *text);

/* stats.c */
void add_percentiles(json_object *times);

static inline void add_number(json_object *object, const char *name, uint64_t value)
{
	set_number(object, name, number(object, name) + value);
}

#endif /* PEERS_H */
