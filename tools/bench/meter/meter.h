/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Measure the whole guest while a load runs. Under counted time a nanosecond
 * in which the CPU is not idle is one instruction.
 *
 * The output is a line "PHASE.NAME NUMBER" for each figure, and an empty line
 * after each run.
 */
#ifndef METER_H
#define METER_H

#define NS_PER_SECOND	1000000000LL

/* The guest has settled once it has sent at most so many packets in so many seconds. */
extern unsigned int meter_quiet_packets, meter_quiet_seconds;

void meter_settle(void);
/* Settle, and begin a phase. */
void meter_start(void);
/* The moment that the load's user was waiting for. */
void meter_stop(void);
/* Let deferred work finish, then print the phase's figures. */
void meter_report(const char *phase, unsigned int connections);
void meter_figure(const char *phase, const char *name, long long value);
void meter_end_run(void);

long long meter_clock_ns(void);
/* What the Soft-RoCE devices have sent, whether or not it arrived */
long long meter_packets(void);

/* Return the number after the first occurrence of a label in a file. */
long long read_number(const char *path, const char *label);
/* Parse a positive command-line number, or exit. */
unsigned int parse_count(const char *text);

#endif
