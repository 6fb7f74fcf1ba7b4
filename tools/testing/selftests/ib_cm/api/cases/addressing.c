// SPDX-License-Identifier: GPL-2.0
/* Ports, P_Keys and addresses on InfiniBand, OPA and RoCE. */
#include <rdma/opa_addr.h>

#include "selftest.h"

#define PEER_OPA_LID	0x345678
#define ROUTE_HOP_LIMIT	64

static void check_grh(const struct packet *p, const struct sa_path_rec *path,
		      union ib_gid dgid, u8 hop_limit)
{
	CHECK_GID(p->ah.grh.dgid, dgid);
	CHECK_EQ(p->ah.grh.hop_limit, hop_limit);
	CHECK_EQ(p->ah.grh.flow_label, ntohl(path->flow_label));
	CHECK_EQ(p->ah.grh.traffic_class, path->traffic_class);
}

static void addressing__port_follows_the_source_gid(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	c->path.sgid = mock_gid(hca, 2, 1);
	c->route.port = 2;
	c->route.pkey_index = 2;
	advance(c, IB_CM_DREQ_SENT);

	/* The REQ arrives on port 1, but its path names port 2. */
	c = passive(hca);
	c->path.dgid = mock_gid(hca, 2, 0);
	CHECK_EQ(receive(c, REQ)->ev.param.req_rcvd.port, 2);
	c->route.port = 2;
	c->route.pkey_index = 2;
	transmit(c, REP);
}

static void addressing__only_ports_of_the_own_device(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct mock *other = mock_add(MOCK_IB);
	union ib_gid gid = mock_gid(hca, 1, 0);
	struct conn *c = active(hca);

	c->path.sgid = mock_gid(other, 1, 0);
	CHECK_EQ(call(c, REQ), -EINVAL);
	CHECK_EQ(call(c, SIDR_REQ), -EINVAL);

	c = passive(hca);
	c->path.dgid = mock_gid(other, 1, 0);
	inject(from_peer(c, REQ));
	expect_sent(with_ari(refusal(c, IB_CM_REJ_INVALID_GID), &gid, sizeof(gid)));
}

static void addressing__full_membership_is_preferred(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = side(hca, is_passive);

		c->path.pkey = htons(SHARED_PKEY & 0x7fff);
		c->route.pkey_index = 3;
		advance(c, IB_CM_DREQ_SENT);
	}
}

/* Each connection must get its own, however much address handles are shared. */
static void addressing__paths_that_differ_in_one_field(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int i = 0; i < 12; i++) {
		struct conn *c = active(hca);
		struct packet *req;

		note("field %d", i);
		c->route.grh = true;
		c->path.hop_limit = 2 + (i == 1);
		c->path.flow_label = htonl(5 + (i == 2));
		c->path.traffic_class += i == 3;
		c->path.rate += i == 4;
		c->path.dgid.raw[15] += i == 5;
		c->path.sgid = mock_gid(hca, 1, i == 6);
		c->route.sl = c->path.sl += i == 7;
		c->route.lid += i == 8;
		c->path.ib.dlid = htons(c->route.lid);
		c->route.path_bits += i == 9;
		c->path.ib.slid = htons(MOCK_LID(1) + c->route.path_bits);
		c->route.pkey_index = i == 10 ? 3 : 1;
		c->path.pkey = htons(i == 10 ? SHARED_PKEY : PKEY);
		c->route.qpn = c->id->remote_cm_qpn += i == 11;
		req = transmit(c, REQ);
		check_grh(req, &c->path, c->path.dgid, c->path.hop_limit);
		CHECK_EQ(req->ah.grh.sgid_index, i == 6);
		CHECK_EQ(req->ah.static_rate, c->path.rate);
	}
}

static void addressing__one_hop_has_a_grh_and_real_lids(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	c->path.hop_limit = 1;
	c->route.grh = true;
	check_grh(transmit(c, REQ), &c->path, c->path.dgid, 1);
	advance(c, IB_CM_ESTABLISHED);
}

#ifdef CM_HAVE_INBOUND_PATH
static void addressing__inbound_path_gives_the_local_lid(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	struct sa_path_rec inbound = c->path;
	struct packet *want;

	c->path.hop_limit = 2;
	c->route.grh = true;
	inbound.ib.dlid = htons(0x77);
	c->req.primary_path_inbound = &inbound;
	want = to_peer(c, REQ);
	SET(want, REQ_PRIMARY_LOCAL_PORT_LID, 0x77);
	CHECK_EQ(call(c, REQ), 0);
	expect_sent(want);
}
#endif

static void addressing__permissive_lids_come_from_the_completion(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);
	struct event *event;

	c->path.hop_limit = 9;
	c->path.dgid = mock_gid(hca, 1, 1);
	c->route = (struct route){ .port = 1, .lid = 0x77, .sl = 3, .path_bits = 2,
				   .pkey_index = 1, .qpn = 1, .grh = true };
	event = receive(c, REQ);
	CHECK_EQ(ntohs(event->path.ib.dlid), 0x77);
	CHECK_EQ(ntohs(event->path.ib.slid), 2);
	CHECK_EQ(event->path.sl, 3);
	CHECK_EQ(event->path.hop_limit, 255);
	CHECK_GID(event->gid_attr.gid, c->path.dgid);
	check_grh(transmit(c, REP), &c->path, c->path.sgid, 255);
}

static void addressing__hop_limit_comes_from_the_completion(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->path.hop_limit = 1;
	c->route.pkey_index = 0;
	c->route.lid = 0x77;
	inject(from_peer(c, REQ));
	c->route.pkey_index = 1;
	CHECK_EQ(expect_event(c, REQ_RECEIVED)->path.hop_limit, 0);
	transmit(c, REP);
}

static void addressing__bth_pkey(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->route.pkey_index = 0;
	CHECK_EQ(receive(c, REQ)->ev.param.req_rcvd.bth_pkey, 0xffff);
}

static void addressing__grh_for_another_port_is_dropped(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	inject(with_grh(from_peer(c, REQ), c->path.sgid, make_gid(1)));
	CHECK(!c->id);
	CHECK_ERRORS(hca, "no_route", 1);
}

static union ib_gid opa_gid(u32 lid)
{
	return make_gid(be64_to_cpu(OPA_MAKE_ID(lid)));
}

static void use_opa_lids(struct conn *c, u32 slid, u32 dlid)
{
	c->path.rec_type = SA_PATH_REC_TYPE_OPA;
	c->path.opa = (struct sa_path_rec_opa){ .slid = htonl(slid), .dlid = htonl(dlid) };
}

static void addressing__opa_active(void)
{
	struct mock *hca = mock_add(MOCK_OPA);
	struct conn *c = active(hca);
	struct packet *want = to_peer(c, REQ);

	/* Short LIDs travel as on InfiniBand. */
	use_opa_lids(c, MOCK_LID(1) + 1, PEER_LID);
	CHECK_EQ(call(c, REQ), 0);
	expect_sent(want);

	c = active(hca);
	use_opa_lids(c, MOCK_OPA_LID(1), PEER_OPA_LID);
	c->route.lid = PEER_OPA_LID;
	want = to_peer(c, REQ);
	*FIELD(want, REQ_PRIMARY_LOCAL_PORT_GID) = opa_gid(MOCK_OPA_LID(1));
	*FIELD(want, REQ_PRIMARY_REMOTE_PORT_GID) = opa_gid(PEER_OPA_LID);
	CHECK_EQ(call(c, REQ), 0);
	c->tid = expect_sent(want)->hdr.tid;
	advance(c, IB_CM_ESTABLISHED);
}

static void addressing__opa_passive(void)
{
	struct mock *hca = mock_add(MOCK_OPA);
	struct conn *c = passive(hca);
	struct event *event;

	CHECK_EQ(receive(c, REQ)->path.rec_type, SA_PATH_REC_TYPE_IB);
	transmit(c, REP);

	c = passive(hca);
	use_opa_lids(c, PEER_OPA_LID, MOCK_OPA_LID(1));
	c->path.sgid = opa_gid(PEER_OPA_LID);
	c->path.dgid = opa_gid(MOCK_OPA_LID(1));
	c->route.lid = PEER_OPA_LID;
	event = receive(c, REQ);
	CHECK_EQ(event->path.rec_type, SA_PATH_REC_TYPE_OPA);
	CHECK_EQ(ntohl(event->path.opa.dlid), PEER_OPA_LID);
	CHECK_EQ(ntohl(event->path.opa.slid), MOCK_OPA_LID(1));
	CHECK_GID(event->path.sgid, mock_gid(hca, 1, 0));
	CHECK_GID(event->path.dgid, c->path.sgid);
	advance(c, IB_CM_DREQ_SENT);
}

static void addressing__roce_active(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *c = active(hca);
	struct packet *req;

	/* The caller's MAC counts, not the neighbour table's. */
	c->path.roce.dmac[5] = 0x77;
	req = transmit(c, REQ);
	check_grh(req, &c->path, roce_gid(2), c->path.hop_limit);
	CHECK_MEM(req->ah.roce.dmac, c->path.roce.dmac, ETH_ALEN);
	CHECK_PTR(req->ah.grh.sgid_attr, c->req.ppath_sgid_attr);
	advance(c, IB_CM_TIMEWAIT);

	c = active(hca);
	c->path.hop_limit = 1;
	transmit(c, REQ);
}

static void addressing__roce_passive(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);

	for (u8 host = 2; host <= 3; host++) {
		const u8 mac[ETH_ALEN] = { 2, 0, 0, 0, 0, host };
		struct conn *c = passive(hca);
		struct event *event;
		struct packet *rep;

		c->path.sgid = roce_gid(host);
		event = receive(c, REQ);
		CHECK_EQ(event->path.rec_type, SA_PATH_REC_TYPE_ROCE_V2);
		CHECK_GID(event->path.sgid, roce_gid(1));
		CHECK_GID(event->path.dgid, roce_gid(host));
		CHECK_MEM(event->path.roce.dmac, mac, ETH_ALEN);
		CHECK(event->path.roce.route_resolved);
		CHECK_EQ(event->path.hop_limit, ROUTE_HOP_LIMIT);
		CHECK_GID(event->gid_attr.gid, roce_gid(1));
		CHECK_EQ(event->gid_attr.gid_type, IB_GID_TYPE_ROCE_UDP_ENCAP);
		rep = transmit(c, REP);
		check_grh(rep, &c->path, roce_gid(host), ROUTE_HOP_LIMIT);
		CHECK_MEM(rep->ah.roce.dmac, mac, ETH_ALEN);
		advance(c, IB_CM_TIMEWAIT);
	}
}

/* Those who were served, and are only cached, must not keep others out. */
static void addressing__roce_more_senders_than_are_cached(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct packet *stray = from_peer(passive(hca), DREQ);

	set_parameter("max_backlog", 2);
	for (int i = 0; i < 16; i++) {
		union ib_gid gid = ipv4_gid(ROUTED_IP(1 + i % 8));

		inject(with_grh(stray, gid, roce_gid(1)));
		CHECK_ERRORS(hca, "backlog_full", 0);
		CHECK_GID(take_sent(hca, DREP)->ah.grh.dgid, gid);
	}
}

static void addressing__roce_sidr(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *c = advance(active(hca), IB_CM_SIDR_REQ_SENT);

	CHECK_PTR(receive(c, SIDR_REP)->ev.param.sidr_rep_rcvd.sgid_attr, c->sidr_req.sgid_attr);
	c = passive(hca);
	CHECK_GID(receive(c, SIDR_REQ)->gid_attr.gid, roce_gid(1));
	CHECK_GID(transmit(c, SIDR_REP)->ah.grh.dgid, roce_gid(2));
}

static void addressing__roce_refuses_an_alternate_path(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *c = passive(hca);
	union ib_gid gid = roce_gid(1);

	add_alt_path(c);
	inject(from_peer(c, REQ));
	expect_sent(with_ari(refusal(c, IB_CM_REJ_INVALID_ALT_GID), &gid, sizeof(gid)));
}

static void addressing__roce_needs_a_grh(void)
{
	struct conn *c = active(mock_add(MOCK_ROCE));

	c->path.rec_type = SA_PATH_REC_TYPE_IB;
	c->path.hop_limit = 0;
	CHECK_EQ(call(c, REQ), -EINVAL);
}

static void addressing__roce_drops_other_sources(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	static const enum message endings[] = { REJ, DREQ };

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = advance(side(hca, is_passive), IB_CM_ESTABLISHED);

		for_each_row(msg, endings) {
			struct packet *p = with_grh(from_peer(c, *msg), roce_gid(3), roce_gid(1));

			if (*msg == REJ)
				SET(p, REJ_MESSAGE_REJECTED, ABOUT_OTHER);
			inject(p);
		}
		expect_quiet();
		advance(c, IB_CM_TIMEWAIT);
	}
	CHECK_ERRORS(hca, "foreign_source", 4);
}

/* Its old address is dead, so only the new one can confirm the DREQ. */
static void addressing__roce_peer_returns_at_another_address(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);

	for (int confirms = 0; confirms < 2; confirms++) {
		struct conn *old = advance(passive(hca), IB_CM_ESTABLISHED), *c = passive(hca);
		struct packet *dreqs[2];
		bool old_first;

		c->path.sgid = roce_gid(3);
		c->req.qp_num = old->req.qp_num;
		inject(from_peer(c, REQ));
		CHECK_EQ(GET(take_sent(hca, REJ), REJ_REASON), IB_CM_REJ_STALE_CONN);
		for_each_row(dreq, dreqs)
			*dreq = take_sent(hca, DREQ);
		old_first = dreqs[0]->ah.grh.dgid.raw[15] == 2;
		CHECK_GID(dreqs[!old_first]->ah.grh.dgid, roce_gid(2));
		CHECK_GID(dreqs[old_first]->ah.grh.dgid, roce_gid(3));
		CHECK_STATE(old, DREQ_SENT);
		if (confirms) {
			inject(with_grh(from_peer(old, DREP), roce_gid(3), roce_gid(1)));
			expect_event(old, DREP_RECEIVED);
		}
		advance(c, IB_CM_ESTABLISHED);
	}
}

static struct packet *req_without_guid(struct mock *hca, struct conn **c, u8 host)
{
	struct packet *req;

	*c = passive(hca);
	(*c)->path.sgid = roce_gid(host);
	(*c)->req.qp_num = 0x77;
	req = from_peer(*c, REQ);
	SET(req, REQ_LOCAL_CA_GUID, 0);
	return req;
}

static void addressing__roce_hosts_without_a_guid(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *conns[2], *again;
	struct packet *rej;

	for (int i = 0; i < 2; i++) {
		inject(req_without_guid(hca, &conns[i], 2 + i));
		CHECK_EQ(expect_event(conns[i], REQ_RECEIVED)->ev.param.req_rcvd.remote_ca_guid, 0);
	}
	inject(req_without_guid(hca, &again, 3));
	CHECK_EQ(GET(take_sent(hca, REJ), REJ_REASON), IB_CM_REJ_STALE_CONN);

	/* One that gives up is still found by its own name. */
	rej = from_peer(conns[1], REJ);
	SET(rej, REJ_REASON, IB_CM_REJ_TIMEOUT);
	inject(with_ari(rej, &(u64){ 0 }, sizeof(u64)));
	expect_event(conns[1], REJ_RECEIVED);
	advance(conns[0], IB_CM_ESTABLISHED);
}

/* The header has DSCP 26, and says that it has met congestion. */
static void addressing__roce_answers_keep_the_dscp(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *c = passive(hca);
	struct packet *p = from_peer(c, DREQ);

	p->net.roce4grh.tos = 26 << 2 | 3;
	/* Some devices do not write the bytes before an IPv4 header. */
	memset(p->net.reserved, 0xa5, sizeof(p->net.reserved));
	inject(p);
	p = take_sent(hca, DREP);
	CHECK_EQ(p->ah.grh.traffic_class, 26 << 2);
	CHECK_EQ(p->ah.grh.flow_label, 0);

	c->path.traffic_class = 26 << 2 | 2;
	c->req.service_id = cpu_to_be64(1);
	inject(from_peer(c, REQ));
	CHECK_EQ(take_sent(hca, REJ)->ah.grh.traffic_class, 26 << 2 | 2);
}

/* The event waits in the handler while the device that it came through goes. */
static void addressing__message_arrives_on_another_device(void)
{
	struct mock *hca = mock_add(MOCK_IB), *other = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);
	struct packet *dreq = from_peer(c, DREQ);

	dreq->hca = other;
	c->park_on = ~0UL;
	inject(dreq);
	expect_event(c, DREQ_RECEIVED);
	mock_unplug(other);
	unpark(c);
	settle();
	transmit(c, DREP);
}

static struct conn *close_from_another_lid(struct mock *hca)
{
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);
	struct packet *dreq = from_peer(c, DREQ);

	dreq->route.lid = 0x77;
	inject(dreq);
	CHECK_ERRORS(hca, "foreign_source", 1);
	return c;
}

static void addressing__ib_accepts_other_sources(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = close_from_another_lid(hca);

	expect_event(c, DREQ_RECEIVED);
	transmit(c, DREP);
}

static void addressing__ib_with_strict_source(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c;

	set_parameter("strict_source", 1);
	c = close_from_another_lid(hca);
	expect_quiet();
	advance(c, IB_CM_TIMEWAIT);
}

static const struct test_case addressing_cases[] = {
	CASE(addressing__port_follows_the_source_gid),
	OURS(addressing__only_ports_of_the_own_device),
	CASE(addressing__full_membership_is_preferred),
	CASE(addressing__paths_that_differ_in_one_field),
	CASE(addressing__one_hop_has_a_grh_and_real_lids),
#ifdef CM_HAVE_INBOUND_PATH
	CASE(addressing__inbound_path_gives_the_local_lid),
#endif
	CASE(addressing__permissive_lids_come_from_the_completion),
	CASE(addressing__hop_limit_comes_from_the_completion),
	CASE(addressing__bth_pkey),
	CASE(addressing__grh_for_another_port_is_dropped),
	CASE(addressing__opa_active),
	CASE(addressing__opa_passive),
	CASE(addressing__roce_active),
	CASE(addressing__roce_passive),
	OURS(addressing__roce_more_senders_than_are_cached),
	CASE(addressing__roce_sidr),
	CASE(addressing__roce_refuses_an_alternate_path),
	OURS(addressing__roce_needs_a_grh),
	OURS(addressing__roce_drops_other_sources),
	OURS(addressing__roce_peer_returns_at_another_address),
	OURS(addressing__roce_hosts_without_a_guid),
	OURS(addressing__roce_answers_keep_the_dscp),
	OURS(addressing__message_arrives_on_another_device),
	CASE(addressing__ib_accepts_other_sources),
	OURS(addressing__ib_with_strict_source),
	{}
};
