/* SPDX-License-Identifier: GPL-2.0 */
/* Tests of mthca_events: what the files of this module share. */
#ifndef EVENTS_SELFTEST_H
#define EVENTS_SELFTEST_H

#include <linux/fs.h>
#include <linux/seq_file.h>
#include <rdma/mthca_events.h>

/* main.c. A failed check is logged, and the case goes on. */
bool check_eq(const char *file, int line, const char *what, s64 got, s64 want);

#define CHECK_EQ(got, want) \
	check_eq(KBUILD_BASENAME, __LINE__, #got, (__force s64)(got), (__force s64)(want))
#define CHECK(condition) \
	check_eq(KBUILD_BASENAME, __LINE__, #condition, !!(condition), true)

/* consumer.c */
#define SEEN_PKEYS	40

/* An event, and what ib_core said about the port while it was delivered */
struct sighting {
	struct list_head node;
	char device[IB_DEVICE_NAME_MAX];
	u32 port;
	enum ib_event_type event;
	u32 lid, sm_lid;
	u8 lmc;
	union ib_gid gid;
	u16 pkeys[SEEN_PKEYS];
};

extern struct ib_client consumer;
void consumer_settle(void);
bool consumer_take(struct sighting *seen);
int consumer_show(struct seq_file *seq, void *unused);
struct ib_device *consumer_get_device(const char *name);

/* inject.c */
int inject(char *command);

/* mock.c */
#define MOCK_PORTS	2
/* The table ends within its second block. */
#define MOCK_PKEYS	SEEN_PKEYS
#define PKEYS_PER_BLOCK	32
#define MOCK_LID	0x10
#define MOCK_PREFIX	0xfe80000000000000ULL
#define REREGISTER_BIT	0x80

struct mock_port {
	struct mthca_events *hook;
	struct ib_port_info info;
	__be16 pkeys[2 * PKEYS_PER_BLOCK];
};

/* How the HCA behaves. All zero is a sound one that raises no events. */
struct quirks {
	bool overrides_result;
	int result;
	void (*edit_reply)(struct ib_smp *reply);
	bool keeps_lid;
	bool raises_lid_change;
	bool slow;
	bool holds_completions;
	int query_error, create_ah_error, post_send_error;
};

struct mock {
	struct ib_device ib;
	struct mock_port ports[MOCK_PORTS + 1];
	struct quirks quirks;
	/* Called within ib_register_device(), before any client is added */
	void (*while_registering)(struct mock *hca);
	atomic_t mads_in_firmware, live_ahs, created_ahs;

	spinlock_t lock;	/* guards what follows, and the CQs' lists */
	struct ib_cq *send_cq;
	struct {
		struct ib_smp smp;
		struct rdma_ah_attr to;
		enum ib_qp_type qp_type;
		u32 port, remote_qpn;
	} last_sent;
	unsigned int nr_sent;
};

struct mock *mock_create(void);
void mock_destroy(struct mock *hca);
void mock_release_completions(struct mock *hca);

/* cases.c */
struct test_case {
	const char *name;
	void (*run)(struct mock *hca);
	bool registers_itself;
};

extern const struct test_case cases[];

#endif /* EVENTS_SELFTEST_H */
