// SPDX-License-Identifier: GPL-2.0
/*
 * What has happened to a connection, and when. A gap is a floating-point number
 * of ticks, so a microsecond shows as well as a year, to within 0.2%.
 */

#include <linux/bitops.h>
#include <linux/bits.h>
#include <linux/compiler.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "history.h"

#define TICK_SHIFT	10
#define TICKS_MASK	GENMASK_ULL(47, 0)
#define MANTISSA_BITS	10
#define MOST_COUNTED	255
/* The first entries are the handshake, which says the most. */
#define ALWAYS_KEPT	3

static u16 pack_gap(u64 ticks)
{
	u32 shift = fls64(ticks >> MANTISSA_BITS);

	return shift << MANTISSA_BITS | ticks >> shift;
}

static u64 unpack_gap(u16 gap)
{
	return (gap & GENMASK_ULL(MANTISSA_BITS - 1, 0)) << (gap >> MANTISSA_BITS);
}

static u64 ticks_since_latest(const struct cm_history *history, u64 now)
{
	return ((now >> TICK_SHIFT) - history->latest) & TICKS_MASK;
}

/* Joins the latest two entries that are alike, or else omits an early one. */
static noinline void make_room(struct cm_history *history)
{
	struct cm_history_entry *entries = history->entries, *first;
	struct cm_history_entry *last = entries + CM_HISTORY_LENGTH - 1;

	for (first = last - 1; first > entries; first--)
		if (first->event == first[1].event && first->msg == first[1].msg)
			break;
	if (first == entries) {
		first += ALWAYS_KEPT;
		first->event = CM_DIAG_OMITTED;
		first->msg = CM_MSG_TYPES;
	}
	first->gap = pack_gap(unpack_gap(first->gap) + unpack_gap(first[1].gap));
	first->count = min_t(u32, first->count + first[1].count, MOST_COUNTED);
	memmove(first + 1, first + 2, (last - first - 1) * sizeof(*first));
	history->length--;
}

void cm_history_add(struct cm_history *history, enum cm_diag_event event,
		    enum cm_msg_type msg, u64 now)
{
	u16 gap = history->length ? pack_gap(ticks_since_latest(history, now)) : 0;

	if (history->length == CM_HISTORY_LENGTH)
		make_room(history);
	history->entries[history->length++] = (struct cm_history_entry){
		.gap = gap, .event = event, .msg = msg, .count = 1,
	};
	history->latest = now >> TICK_SHIFT;
	if (event == CM_DIAG_REPEATED && history->repeats < MOST_COUNTED)
		history->repeats++;
}

u64 cm_history_gap(const struct cm_history_entry *entry)
{
	return unpack_gap(entry->gap) << TICK_SHIFT;
}

/* From the first entry to the last */
u64 cm_history_span(const struct cm_history *history)
{
	u64 span = 0;
	u32 i;

	for (i = 1; i < history->length; i++)
		span += cm_history_gap(&history->entries[i]);
	return span;
}

/* The history must not be empty. */
u64 cm_history_age(const struct cm_history *history, u64 now)
{
	return cm_history_span(history) +
	       (ticks_since_latest(history, now) << TICK_SHIFT);
}
