/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Measure the whole guest while a load runs. Under counted time a nanosecond
 * in which the CPU is not idle is one instruction.
 */
#ifndef METER_H
#define METER_H

void meter_start(void);
/* The moment that the load's user was waiting for. */
void meter_stop(void);
/* Let deferred work finish, then print the run as one line of JSON. */
void meter_report(void);

/* Parse a positive command-line number, or exit. */
unsigned int parse_count(const char *text);

#endif
