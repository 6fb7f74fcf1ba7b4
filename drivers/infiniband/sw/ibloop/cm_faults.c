// SPDX-License-Identifier: GPL-2.0
/* Recording CM messages, and dropping, duplicating or delaying them on request. */

#include <linux/random.h>
#include <linux/slab.h>
#include <rdma/ib_cm.h>

#include "cm_faults.h"

#define LOG_ENTRIES	256
#define MAX_DELAY_MS	60000
#define MAX_HELD	4096

/* In the order of their attribute ids, and named as ib_cm's counters are */
static const char *const types[] = {
	"req", "mra", "rej", "rep", "rtu", "dreq", "drep", "sidr_req",
	"sidr_rep", "lap", "apr",
};

#define TYPES	ARRAY_SIZE(types)

const char *const ibloop_fault_names[IBLOOP_FAULTS] = {
	[IBLOOP_DROP] = "drop",
	[IBLOOP_DUPLICATE] = "duplicate",
	[IBLOOP_DELAY] = "delay",
};

enum fate { DELIVERED, LOST, DROPPED, DUPLICATED, DELAYED, FATES };

static const char *const fates[FATES] = {
	[DELIVERED] = "delivered",
	[LOST] = "lost",
	[DROPPED] = "dropped",
	[DUPLICATED] = "duplicated",
	[DELAYED] = "delayed",
};

/* It strikes the next @count messages, or else @percent of all. */
struct rule {
	u32 count;
	u32 percent;
	u32 delay_ms;
};

struct log_entry {
	u16 slid;
	u16 dlid;
	u16 pkey;
	u8 type;
	u8 fate;
};

struct held {
	struct list_head node;
	unsigned long due;
	struct ibloop_datagram *dgram;
};

static void release_due(struct work_struct *work);
static DECLARE_DELAYED_WORK(release, release_due);

/*
 * lock guards all that follows. It is held across a delivery, outside the QP's
 * locks, so whoever has seen a message's effect finds it in the log.
 */
static DEFINE_MUTEX(lock);
static struct rule rules[IBLOOP_FAULTS][TYPES];
static u64 counters[TYPES][FATES];
static struct log_entry entries[LOG_ENTRIES];
static u64 nr_logged;
static LIST_HEAD(held_list);	/* soonest first */
static unsigned int nr_held;

/* Returns an index into types[], or TYPES for any other datagram. */
static unsigned int type_of(const struct ibloop_datagram *dgram)
{
	const struct ib_mad_hdr *mad = (const void *)dgram->data;

	if (dgram->hdr.dest_qpn != 1 || dgram->length < sizeof(*mad) ||
	    mad->mgmt_class != IB_MGMT_CLASS_CM)
		return TYPES;
	return min_t(unsigned int, TYPES,
		     be16_to_cpu(mad->attr_id) - be16_to_cpu(CM_REQ_ATTR_ID));
}

static void record(const struct ibloop_datagram *dgram, enum fate fate)
{
	unsigned int type = type_of(dgram);

	lockdep_assert_held(&lock);

	counters[type][fate]++;
	entries[nr_logged++ % LOG_ENTRIES] = (struct log_entry) {
		.slid = dgram->hdr.slid,
		.dlid = dgram->hdr.dlid,
		.pkey = dgram->hdr.pkey,
		.type = type,
		.fate = fate,
	};
}

static void carry(struct ibloop_datagram *dgram)
{
	record(dgram, ibloop_datagram_carry(dgram) ? DELIVERED : LOST);
}

static void forget(struct held *held)
{
	lockdep_assert_held(&lock);

	list_del(&held->node);
	nr_held--;
	kfree(held->dgram);
	kfree(held);
}

static void release_due(struct work_struct *work)
{
	struct held *held, *next;

	mutex_lock(&lock);
	list_for_each_entry_safe(held, next, &held_list, node) {
		long wait = held->due - jiffies;

		if (wait > 0) {
			mod_delayed_work(ibloop_wq, &release, wait);
			break;
		}
		carry(held->dgram);
		forget(held);
	}
	mutex_unlock(&lock);
}

static bool hold(const struct ibloop_datagram *dgram, u32 delay_ms)
{
	struct held *held, *before;

	lockdep_assert_held(&lock);

	held = nr_held < MAX_HELD ? kmalloc(sizeof(*held), GFP_NOIO) : NULL;
	if (!held)
		return false;
	held->dgram = kmemdup(dgram, struct_size(dgram, data, dgram->length),
			      GFP_NOIO);
	if (!held->dgram) {
		kfree(held);
		return false;
	}
	held->due = jiffies + msecs_to_jiffies(delay_ms);
	list_for_each_entry_reverse(before, &held_list, node)
		if (time_before_eq(before->due, held->due))
			break;
	list_add(&held->node, &before->node);
	nr_held++;
	mod_delayed_work(ibloop_wq, &release, 0);
	return true;
}

static bool strikes(struct rule *rule)
{
	lockdep_assert_held(&lock);

	if (rule->count) {
		rule->count--;
		return true;
	}
	return rule->percent && get_random_u32() % 100 < rule->percent;
}

static void carry_or_delay(struct ibloop_datagram *dgram, struct rule *delay)
{
	if (strikes(delay))
		record(dgram, hold(dgram, delay->delay_ms) ? DELAYED : LOST);
	else
		carry(dgram);
}

/* If this is a CM message, see it on its way and return true. */
bool ibloop_cm_intercept(struct ibloop_datagram *dgram)
{
	unsigned int type = type_of(dgram);

	if (type == TYPES)
		return false;

	mutex_lock(&lock);
	if (strikes(&rules[IBLOOP_DROP][type])) {
		record(dgram, DROPPED);
	} else {
		if (strikes(&rules[IBLOOP_DUPLICATE][type])) {
			record(dgram, DUPLICATED);
			carry_or_delay(dgram, &rules[IBLOOP_DELAY][type]);
		}
		carry_or_delay(dgram, &rules[IBLOOP_DELAY][type]);
	}
	mutex_unlock(&lock);
	return true;
}

static char *next_word(char **text)
{
	if (!*text)
		return "";
	*text = skip_spaces(*text);
	return strsep(text, " \t");
}

static bool parse_amount(char *word, struct rule *rule)
{
	char *sign = strchr(word, '%');

	if (!strcmp(word, "all")) {
		rule->percent = 100;
		return true;
	}
	if (!sign)
		return !kstrtou32(word, 10, &rule->count);
	*sign = '\0';
	return !sign[1] && !kstrtou32(word, 10, &rule->percent) &&
	       rule->percent <= 100;
}

static bool parse_delay(const char *word, struct rule *rule)
{
	if (!*word)
		return !rule->count && !rule->percent;
	return !kstrtou32(word, 10, &rule->delay_ms) && rule->delay_ms &&
	       rule->delay_ms <= MAX_DELAY_MS;
}

/* "TYPE|any COUNT|PERCENT%|all", and for a delay " MILLISECONDS" */
int ibloop_cm_set_rule(enum ibloop_fault fault, char *text)
{
	const char *name = next_word(&text);
	struct rule rule = {};
	unsigned int type;
	int err = -EINVAL;

	if (!parse_amount(next_word(&text), &rule) ||
	    (fault == IBLOOP_DELAY && !parse_delay(next_word(&text), &rule)) ||
	    *next_word(&text))
		return -EINVAL;

	mutex_lock(&lock);
	for (type = 0; type < TYPES; type++) {
		if (!strcasecmp(name, types[type]) || !strcmp(name, "any")) {
			rules[fault][type] = rule;
			err = 0;
		}
	}
	mutex_unlock(&lock);
	return err;
}

static void show_rule(struct seq_file *file, const char *type,
		      const struct rule *rule)
{
	if (rule->count)
		seq_printf(file, "%s %u", type, rule->count);
	else if (rule->percent == 100)
		seq_printf(file, "%s all", type);
	else if (rule->percent)
		seq_printf(file, "%s %u%%", type, rule->percent);
	else
		return;
	if (rule->delay_ms)
		seq_printf(file, " %u", rule->delay_ms);
	seq_putc(file, '\n');
}

void ibloop_cm_show_rules(enum ibloop_fault fault, struct seq_file *file)
{
	unsigned int type;

	mutex_lock(&lock);
	for (type = 0; type < TYPES; type++)
		show_rule(file, types[type], &rules[fault][type]);
	mutex_unlock(&lock);
}

void ibloop_cm_show_log(struct seq_file *file)
{
	u64 n;

	mutex_lock(&lock);
	for (n = nr_logged - min_t(u64, nr_logged, LOG_ENTRIES); n < nr_logged; n++) {
		const struct log_entry *entry = &entries[n % LOG_ENTRIES];

		seq_printf(file, "%llu %s slid=%u dlid=%u pkey=0x%04x %s\n",
			   n + 1, types[entry->type], entry->slid, entry->dlid,
			   entry->pkey, fates[entry->fate]);
	}
	mutex_unlock(&lock);
}

void ibloop_cm_show_counters(struct seq_file *file)
{
	unsigned int type, fate;

	mutex_lock(&lock);
	for (type = 0; type < TYPES; type++) {
		seq_puts(file, types[type]);
		for (fate = 0; fate < FATES; fate++)
			seq_printf(file, " %s=%llu", fates[fate],
				   counters[type][fate]);
		seq_putc(file, '\n');
	}
	mutex_unlock(&lock);
}

/* Forget the rules, the log, the counters and any message still delayed. */
void ibloop_cm_reset(void)
{
	struct held *held, *next;

	mutex_lock(&lock);
	memset(rules, 0, sizeof(rules));
	memset(counters, 0, sizeof(counters));
	nr_logged = 0;
	list_for_each_entry_safe(held, next, &held_list, node)
		forget(held);
	mutex_unlock(&lock);
}

/* Once no rule can be set. A delayed message must not outlive its port. */
void ibloop_cm_exit(void)
{
	ibloop_cm_reset();
	cancel_delayed_work_sync(&release);
}
