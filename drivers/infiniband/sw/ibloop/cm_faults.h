/* SPDX-License-Identifier: GPL-2.0 */
#ifndef IBLOOP_CM_FAULTS_H
#define IBLOOP_CM_FAULTS_H

#include <linux/seq_file.h>

#include "fabric.h"

/* In order of precedence */
enum ibloop_fault {
	IBLOOP_DROP,
	IBLOOP_DUPLICATE,
	IBLOOP_DELAY,
	IBLOOP_FAULTS
};

extern const char *const ibloop_fault_names[IBLOOP_FAULTS];

bool ibloop_cm_intercept(struct ibloop_datagram *dgram);
int ibloop_cm_set_rule(enum ibloop_fault fault, char *text);
void ibloop_cm_show_rules(enum ibloop_fault fault, struct seq_file *file);
void ibloop_cm_show_log(struct seq_file *file);
void ibloop_cm_show_counters(struct seq_file *file);
void ibloop_cm_reset(void);
void ibloop_cm_exit(void);

#endif
