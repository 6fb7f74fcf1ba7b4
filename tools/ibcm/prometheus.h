/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PROMETHEUS_H
#define PROMETHEUS_H

#include "peers.h"

/* prometheus.c */
void start_metric(const char *metric, const char *type, const char *help);
void start_sample(const char *metric, json_object *port);
bool export_module(void);

/* prometheus_ids.c */
void export_ids(json_object *ports);

/* prometheus_peers.c */
void export_peers(json_object *ports);

#endif /* PROMETHEUS_H */
