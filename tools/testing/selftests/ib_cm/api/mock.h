/* SPDX-License-Identifier: GPL-2.0 */
/* An HCA with nothing but QP1, whose wire is the test. */
#ifndef SELFTEST_MOCK_H
#define SELFTEST_MOCK_H

#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#define MOCK_PORTS	2
#define MOCK_ACK_DELAY	3
#define MOCK_LMC	2
#define MOCK_LID(port)	(0x10 * (port))
#define MOCK_OPA_LID(port) (0x120000 + MOCK_LID(port) + 1)
/* At index 1 on port 1, and at index 2 on port 2. */
#define PKEY		0x8001
/* Port 1 is a limited member at index 2, and a full one at index 3. */
#define SHARED_PKEY	0x8002
/* Port 1 is only a limited member, at index 4. */
#define LIMITED_PKEY	0x0004
#define MISSING_PKEY	0x8099

/* api.sh makes this interface, with neighbours .2 and .3 at MAC 02:...:0N. */
#define ROCE_NETDEV	"mock0"
#define ROCE_IP(host)	(0xc6336400 + (host))
/* And routes to 2^16 addresses each: through .2, and through .4, which never answers. */
#define ROUTED_IP(host)	(0xc6120000 + (host))
#define SILENT_IP(host)	(0xc6130000 + (host))

enum flavour { MOCK_IB, MOCK_OPA, MOCK_ROCE };

enum mock_fault { NO_FAULT, FAIL_HANDLE, FAIL_POST, FAIL_COMPLETION };

#define FAULT_ERROR	(-ECOMM)

/* How a packet leaves or arrives. The LID is always the far end's. */
struct route {
	u32 port;
	u32 lid;
	u8 sl;
	u8 path_bits;
	u16 pkey_index;
	u32 qpn;
	bool grh;
};

struct packet {
	struct list_head list;
	struct mock *hca;
	struct route route;
	union {
		u8 mad[IB_MGMT_MAD_SIZE];
		struct ib_mad_hdr hdr;
	};
	/* Arriving */
	union rdma_network_hdr net;
	unsigned int missing_bytes;
	/* Leaving. The GID attribute in it must not be followed. */
	struct rdma_ah_attr ah;
	unsigned long time;
};

struct mock {
	struct list_head list;
	struct ib_device *device;
	enum flavour flavour;
	u64 guid;
	u64 cap_flags;
	int max_ah;			/* 0 for no limit */
	bool short_slids;		/* completions have only 16 bits */
	bool plugged;

	/* Faults and modes that a case may switch at any time */
	int create_ah_error;
	int post_send_error;
	enum ib_wc_status send_status;
	/* It strikes once, when @fault_in counts down to 0. */
	enum mock_fault fault;
	atomic_t fault_in;
	u32 unmodifiable_port;
	bool has_sa;	/* or ib_core sends it no query */
	bool loopback;
	void (*creating_ah)(void);
	/* Called under the lock below. The send of a lost packet succeeds. */
	bool (*loses)(const struct packet *packet);

	/* Guards the two members below, and all queues of the device. */
	spinlock_t lock;
	bool hold_completions;
	struct list_head sent;

	u32 port_caps[MOCK_PORTS + 1];
	struct mock_cq *cq[MOCK_PORTS + 1];
	atomic_t live_ahs;
	atomic_t refused_ahs;		/* with @create_ah_error */
};

struct mock *mock_prepare(enum flavour flavour);
void mock_plug(struct mock *hca);
struct mock *mock_add(enum flavour flavour);
void mock_unplug(struct mock *hca);
void mocks_clean_up(void);

union ib_gid make_gid(u64 interface_id);
union ib_gid ipv4_gid(u32 address);
union ib_gid roce_gid(u8 host);
union ib_gid mock_gid(struct mock *hca, u32 port, int index);

void mock_hold_completions(struct mock *hca, bool hold);
void mock_receive(const struct packet *packet);
bool mock_has_arrivals(struct mock *hca);
/* Takes the oldest packet sent with that attribute id, or with any for 0. */
bool mock_take(struct mock *hca, __be16 attr_id, struct packet *packet);
bool mocks_take(struct packet *packet);

#endif
