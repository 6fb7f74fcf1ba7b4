// SPDX-License-Identifier: GPL-2.0
/*
 * A client for the proxy's tests.
 *
 *   client open SOCKET OLDEST NEWEST            print the version, or why not
 *   client hold SOCKET VERSION ADDRESS PORT N   make N connections, and keep them
 *   client tour SOCKET VERSION ADDRESS          make each call, and print the messages
 *   client backlog SOCKET ADDRESS               call a listener once too often
 *   client owners SOCKET ADDRESS QPN            name other QPs than it may
 *   client decode VERSION                       print the fields of a message on stdin
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "wire.h"

#define must(expr)	do { if (!(expr)) err(1, "line %d: %s", __LINE__, #expr); } while (0)
#define expect(proxy, type)	expect_at(__LINE__, proxy, IBCM_PROXY_##type)
#define TOUR_PORT	7200

static const char *host;
static struct ibv_pd *pd;
static struct ibv_cq *cq;

/* If set, the messages on all other sockets are printed. */
static int unheard_fd;

static ssize_t overhear(int fd, const uint8_t *bytes, ssize_t len)
{
	int type;

	if (unheard_fd && fd != unheard_fd &&
	    !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) &&
	    type == SOCK_SEQPACKET)
		for (ssize_t i = 0; i < len; i++)
			printf("%02x%s", bytes[i], i + 1 < len ? "" : "\n");
	return len;
}

/* The library calls these two. A relay would not do, since the QPs would not be its own. */
ssize_t send(int fd, const void *bytes, size_t len, int flags)
{
	return overhear(fd, bytes, sendto(fd, bytes, len, flags, NULL, 0));
}

ssize_t recv(int fd, void *bytes, size_t len, int flags)
{
	return overhear(fd, bytes, recvfrom(fd, bytes, len, flags, NULL, NULL));
}

static struct ibcm_proxy *open_proxy(const char *path, int oldest, int newest)
{
	char why[IBCM_PROXY_MAX_TEXT];
	struct ibcm_proxy *proxy;
	int tries = 6;

	/* Among many clients, a slow guest may need longer than the library waits. */
	do
		proxy = ibcm_proxy_open(path, oldest, newest, why);
	while (!proxy && errno == ETIMEDOUT && --tries);
	if (!proxy)
		errx(1, "%s: %s", strerrorname_np(errno), why);
	return proxy;
}

static struct sockaddr *at(uint16_t port)
{
	static struct sockaddr_in addresses[2];
	static int turn;
	struct sockaddr_in *address = &addresses[turn ^= 1];

	*address = (struct sockaddr_in){ AF_INET, htons(port), { inet_addr(host) } };
	return (struct sockaddr *)address;
}

static const struct ibcm_proxy_event *expect_at(int line, struct ibcm_proxy *proxy, int type)
{
	const struct ibcm_proxy_event *event = ibcm_proxy_get_event(proxy);

	if (!event)
		errx(1, "%s from the proxy", strerrorname_np(errno));
	if (event->type != type)
		errx(1, "line %d: event %#x, not %#x: %u %s", line, event->type, type,
		     event->status, event->text);
	return event;
}

static struct ibv_qp *new_qp(const struct ibcm_proxy_event *event, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = type };
	struct ibv_qp *qp;

	if (!pd) {
		struct ibv_context *device = ibcm_proxy_open_device(event);

		must(device);
		must(pd = ibv_alloc_pd(device));
		must(cq = ibv_create_cq(device, 1, NULL, NULL, 0));
	}
	attr.send_cq = cq;
	attr.recv_cq = cq;
	must(qp = ibv_create_qp(pd, &attr));
	must(!ibcm_proxy_qp_to_init(qp, event));
	return qp;
}

/* It asks for all before it reads any event, and waits in poll(). */
static void hold(struct ibcm_proxy *proxy, uint16_t port, uint32_t count)
{
	struct ibv_qp **qps = calloc(count + 1, sizeof(*qps));
	struct pollfd fd = { ibcm_proxy_fd(proxy), POLLIN };
	const struct ibcm_proxy_event *event;
	const struct ibcm_proxy_terms terms = {};
	uint32_t established = 0;

	for (uint32_t handle = 1; handle <= count; handle++)
		must(!ibcm_proxy_resolve(proxy, handle, NULL, at(port), 60000));
	while (poll(&fd, 1, -1) == 1 && (event = ibcm_proxy_get_event(proxy))) {
		uint32_t handle = event->handle;

		if (event->type == IBCM_PROXY_RESOLVED) {
			qps[handle] = new_qp(event, IBV_QPT_RC);
			must(!ibcm_proxy_connect(proxy, handle, qps[handle], &terms));
		} else if (event->type == IBCM_PROXY_RESPONSE) {
			must(!ibcm_proxy_qp_to_rts(qps[handle], event, &terms));
			must(!ibcm_proxy_establish(proxy, handle));
		} else if (event->type != IBCM_PROXY_ESTABLISHED) {
			errx(1, "event %#x: %u %s", event->type, event->status, event->text);
		} else if (++established == count) {
			printf("established %u in version %u\n", count, ibcm_proxy_version(proxy));
			fflush(stdout);
		}
	}
	warnx("%s from the proxy", strerrorname_np(errno));
	must(ibcm_proxy_disconnect(proxy, 1) && errno == ECONNRESET);
	exit(1);
}

static struct ibcm_proxy_terms terms_of(struct ibcm_proxy *proxy, const char *text, int depth)
{
	struct ibcm_proxy_terms terms = {
		.data_len = strlen(text), .responder_resources = depth, .initiator_depth = 3 - depth,
		.retry_count = 5, .rnr_retry_count = 5 + depth,
	};

	memcpy(terms.data, text, terms.data_len);
	if (ibcm_proxy_version(proxy) >= 2)
		terms.ece = (struct ibv_ece){ 0xabcdef, 0x12345600 + depth };
	return terms;
}

static void check_terms(struct ibcm_proxy *proxy, const struct ibcm_proxy_terms *got,
			const struct ibcm_proxy_terms *sent)
{
	bool ece = ibcm_proxy_version(proxy) >= 2;

	must(got->data_len > sent->data_len && !memcmp(got->data, sent->data, got->data_len));
	must(got->responder_resources == sent->initiator_depth);
	must(got->initiator_depth == sent->responder_resources);
	must(got->rnr_retry_count == sent->rnr_retry_count);
	must(got->ece.vendor_id == ece * sent->ece.vendor_id);
	must(got->ece.options == ece * sent->ece.options);
}

static void check_pair(struct ibv_qp *one, struct ibv_qp *other)
{
	const int mask = IBV_QP_STATE | IBV_QP_DEST_QPN | IBV_QP_SQ_PSN | IBV_QP_RQ_PSN;
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr a, b;

	must(!ibv_query_qp(one, &a, mask, &unused) && !ibv_query_qp(other, &b, mask, &unused));
	must(a.qp_state == IBV_QPS_RTS && a.dest_qp_num == other->qp_num && a.sq_psn == b.rq_psn);
	must(a.max_rd_atomic == b.max_dest_rd_atomic);
}

static void release(struct ibcm_proxy *proxy, uint32_t handle)
{
	must(!ibcm_proxy_release(proxy, handle));
	must(expect(proxy, RELEASED)->handle == handle);
}

enum ending { HANG_UP, REJECT_REQUEST, REJECT_RESPONSE };

static void call(struct ibcm_proxy *caller, struct ibcm_proxy *callee, uint16_t port,
		 enum ending ending)
{
	struct ibcm_proxy_terms question = terms_of(caller, "question", 1);
	struct ibcm_proxy_terms answer = terms_of(callee, "answer", 2);
	const struct ibcm_proxy_event *event;
	struct ibv_qp *ours, *theirs;
	uint32_t passive;

	must(!ibcm_proxy_resolve(caller, 2, at(port + 1 + ending), at(port), 60000));
	ours = new_qp(expect(caller, RESOLVED), IBV_QPT_RC);
	must(!ibcm_proxy_connect(caller, 2, ours, &question));
	event = expect(callee, REQUEST);
	passive = event->handle;
	must(event->listener == 1 && passive > IBCM_PROXY_MAX_HANDLE);
	must(!memcmp(&event->remote, at(port + 1 + ending), sizeof(struct sockaddr_in)));
	check_terms(callee, &event->terms, &question);

	if (ending == REJECT_REQUEST) {
		must(!ibcm_proxy_reject(callee, passive, "no", 2));
		event = expect(caller, REJECTED);
		must(event->status == 28 && !strcmp((char *)event->terms.data, "no"));
		goto release;
	}
	/* Less than was asked for */
	answer.responder_resources--;
	theirs = new_qp(event, IBV_QPT_RC);
	must(!ibcm_proxy_qp_to_rts(theirs, event, &answer));
	must(!ibcm_proxy_accept(callee, passive, theirs, &answer));
	event = expect(caller, RESPONSE);
	check_terms(caller, &event->terms, &answer);
	if (ending == REJECT_RESPONSE) {
		must(!ibcm_proxy_reject(caller, 2, "nor", 3));
		must(!strcmp((char *)expect(callee, REJECTED)->terms.data, "nor"));
		goto release;
	}

	must(!ibcm_proxy_qp_to_rts(ours, event, &question));
	check_pair(ours, theirs);
	check_pair(theirs, ours);
	/* As if data had overtaken the RTU */
	must(!ibcm_proxy_establish(callee, passive));
	must(expect(callee, ESTABLISHED)->handle == passive);
	must(!ibcm_proxy_establish(caller, 2));
	expect(caller, ESTABLISHED);
	must(!ibcm_proxy_disconnect(caller, 2));
	expect(callee, DISCONNECTED);
	must(!ibcm_proxy_disconnect(callee, passive));
	expect(caller, DISCONNECTED);
release:
	release(caller, 2);
	release(callee, passive);
}

static void calls(struct ibcm_proxy *caller, struct ibcm_proxy *callee, uint16_t port)
{
	must(!ibcm_proxy_listen(callee, 1, at(port), 1));
	must(!memcmp(&expect(callee, LISTENING)->local, at(port), sizeof(struct sockaddr_in)));
	for (enum ending ending = HANG_UP; ending <= REJECT_RESPONSE; ending++)
		call(caller, callee, port, ending);
	release(callee, 1);
}

/* One request fills a backlog of one, and may outlast its listener. */
static void backlog(struct ibcm_proxy *caller, struct ibcm_proxy *callee)
{
	const struct ibcm_proxy_terms terms = {};
	uint32_t waiting = 0;

	must(!ibcm_proxy_listen(callee, 1, at(TOUR_PORT), 1));
	expect(callee, LISTENING);
	for (uint32_t handle = 1; handle <= 2; handle++) {
		must(!ibcm_proxy_resolve(caller, handle, NULL, at(TOUR_PORT), 60000));
		must(!ibcm_proxy_connect(caller, handle, new_qp(expect(caller, RESOLVED), IBV_QPT_RC),
					 &terms));
		if (handle == 1)
			waiting = expect(callee, REQUEST)->handle;
	}
	must(expect(caller, REJECTED)->handle == 2);
	release(callee, 1);
	release(callee, waiting);
	must(expect(caller, REJECTED)->handle == 1);
}

static void tour(struct ibcm_proxy *near, struct ibcm_proxy *far)
{
	struct ibcm_proxy_terms ece = { .ece.vendor_id = 1 }, much = { .data_len = 197 };
	struct ibv_qp any = {};

	calls(near, far, TOUR_PORT);
	must(!ibcm_proxy_disconnect(near, 9));
	must(expect(near, FAILED)->status == EBADF);
	must(ibcm_proxy_resolve(near, 0, NULL, at(1), 1) && errno == EINVAL);
	must(ibcm_proxy_resolve(near, 1, NULL, NULL, 1) && errno == EAFNOSUPPORT);
	must(ibcm_proxy_connect(near, 1, &any, &much) && errno == EINVAL);
	if (ibcm_proxy_version(near) >= 2) {
		calls(far, near, TOUR_PORT + 10);
	} else {
		must(ibcm_proxy_listen(near, 1, at(TOUR_PORT), 1) && errno == EOPNOTSUPP);
		must(ibcm_proxy_connect(near, 1, &any, &ece) && errno == EOPNOTSUPP);
	}
	must(!fcntl(ibcm_proxy_fd(near), F_SETFL, O_NONBLOCK));
	must(!ibcm_proxy_get_event(near) && errno == EAGAIN);
}

static struct ibcm_proxy_event resolved;
static pthread_barrier_t made;

static void *make_qp_and_stay(void *qp)
{
	*(struct ibv_qp **)qp = new_qp(&resolved, IBV_QPT_RC);
	pthread_barrier_wait(&made);
	pause();
	return NULL;
}

static void owners(struct ibcm_proxy *proxy, uint32_t foreign_qpn)
{
	const uint32_t qpns[] = { foreign_qpn, 0, 1, 0xfffff, UINT32_MAX };
	const struct ibcm_proxy_terms terms = {};
	struct ibv_qp other = {}, *qp;
	pthread_t thread;

	must(!ibcm_proxy_resolve(proxy, 1, NULL, at(TOUR_PORT), 60000));
	resolved = *expect(proxy, RESOLVED);
	for (size_t i = 0; i < sizeof(qpns) / sizeof(*qpns); i++) {
		other.qp_num = qpns[i];
		must(!ibcm_proxy_connect(proxy, 1, &other, &terms));
		must(expect(proxy, FAILED)->status == EPERM);
	}
	must(!ibcm_proxy_connect(proxy, 1, new_qp(&resolved, IBV_QPT_UC), &terms));
	must(expect(proxy, FAILED)->status == EPERM);

	/* Another thread's is its own. Nobody listens, which is reason 8. */
	must(!pthread_barrier_init(&made, NULL, 2));
	must(!pthread_create(&thread, NULL, make_qp_and_stay, &qp));
	pthread_barrier_wait(&made);
	must(!ibcm_proxy_connect(proxy, 1, qp, &terms));
	must(expect(proxy, REJECTED)->status == 8);
}

#define SHOW(from, member) \
	((from).member ? printf(" %s=%#lx", #member, (unsigned long)(from).member) : 0)

static void show_address(const char *name, const struct sockaddr_storage *address)
{
	const struct sockaddr_in *v4 = (const void *)address;

	if (v4->sin_family)
		printf(" %s=%s:%u", name, inet_ntoa(v4->sin_addr), ntohs(v4->sin_port));
}

static void decode(int version)
{
	uint8_t bytes[MAX_MESSAGE], again[MAX_MESSAGE];
	size_t len = fread(bytes, 1, sizeof(bytes), stdin);
	struct ibv_ah_attr ah;
	struct ibv_qp_attr qp;
	struct message m;

	must(!wire_decode(&m, version, bytes, len));
	must(wire_encode(&m, version, again) == len && !memcmp(bytes, again, len));
	qp = m.is.qp_attr;
	ah = qp.ah_attr;
	SHOW(m.is, type);
	SHOW(m.is, handle);
	SHOW(m.is, listener);
	SHOW(m.is, status);
	SHOW(m, oldest);
	SHOW(m, newest);
	SHOW(m, timeout_ms);
	SHOW(m, backlog);
	SHOW(m, qpn);
	SHOW(m, major);
	SHOW(m, payload_len);
	show_address("local", &m.is.local);
	show_address("remote", &m.is.remote);
	SHOW(m.is, device_guid);
	SHOW(m.is, init_mask);
	SHOW(m.is, rtr_mask);
	SHOW(m.is, rts_mask);
	SHOW(m.is.terms, responder_resources);
	SHOW(m.is.terms, initiator_depth);
	SHOW(m.is.terms, retry_count);
	SHOW(m.is.terms, rnr_retry_count);
	SHOW(m.is.terms, data_len);
	SHOW(m.is.terms, ece.vendor_id);
	SHOW(m.is.terms, ece.options);
	SHOW(qp, qp_access_flags);
	SHOW(qp, port_num);
	SHOW(qp, path_mtu);
	SHOW(qp, dest_qp_num);
	SHOW(qp, rq_psn);
	SHOW(qp, sq_psn);
	SHOW(qp, max_dest_rd_atomic);
	SHOW(qp, max_rd_atomic);
	SHOW(qp, timeout);
	SHOW(qp, retry_cnt);
	SHOW(qp, rnr_retry);
	SHOW(ah, grh.flow_label);
	SHOW(ah, grh.sgid_index);
	SHOW(ah, grh.hop_limit);
	SHOW(ah, grh.dgid.raw[15]);
	SHOW(ah, static_rate);
	SHOW(ah, is_global);
	SHOW(ah, port_num);
	printf(" '%.20s%s'\n", m.is.terms.data, m.is.text);
}

int main(int argc, char **argv)
{
	const char *command = argc > 2 ? argv[1] : "";

	if (argc == 5 && !strcmp(command, "open")) {
		printf("%u\n", ibcm_proxy_version(open_proxy(argv[2], atoi(argv[3]), atoi(argv[4]))));
	} else if (argc == 7 && !strcmp(command, "hold")) {
		host = argv[4];
		hold(open_proxy(argv[2], 1, atoi(argv[3])), atoi(argv[5]), atoi(argv[6]));
	} else if (argc == 5 && !strcmp(command, "tour")) {
		struct ibcm_proxy *far = open_proxy(argv[2], 2, 2);

		host = argv[4];
		unheard_fd = ibcm_proxy_fd(far);
		tour(open_proxy(argv[2], 1, atoi(argv[3])), far);
	} else if (argc == 4 && !strcmp(command, "backlog")) {
		host = argv[3];
		backlog(open_proxy(argv[2], 2, 2), open_proxy(argv[2], 2, 2));
	} else if (argc == 5 && !strcmp(command, "owners")) {
		host = argv[3];
		owners(open_proxy(argv[2], 1, 2), atoi(argv[4]));
	} else if (argc == 3 && !strcmp(command, "decode")) {
		decode(atoi(argv[2]));
	} else {
		errx(2, "see the top of client.c");
	}
	return 0;
}
