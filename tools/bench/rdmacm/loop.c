// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <err.h>

#include "loop.h"

#define PORT		7471
#define RESOLVE_MS	2000

#define must(call) do { if (call) err(1, "%s", #call); } while (0)

static struct rdma_event_channel *channel;
static struct sockaddr_in client, server;
static unsigned int reached[MILESTONES];

static void parse_address(struct sockaddr_in *address, const char *text)
{
	address->sin_family = AF_INET;
	if (inet_pton(AF_INET, text, &address->sin_addr) != 1)
		errx(2, "'%s' is not an IPv4 address", text);
}

static struct rdma_cm_id *bound_id(struct sockaddr_in *address, void *context)
{
	struct rdma_cm_id *id;

	must(rdma_create_id(channel, &id, context, RDMA_PS_TCP));
	must(rdma_bind_addr(id, (struct sockaddr *)address));
	return id;
}

void loop_open(const char *client_address, const char *server_address)
{
	parse_address(&client, client_address);
	parse_address(&server, server_address);
	server.sin_port = htons(PORT);
	channel = rdma_create_event_channel();
	if (!channel)
		err(1, "rdma_create_event_channel");
	/* Or librdmacm would make a new PD whenever the last client is gone. */
	bound_id(&client, NULL);
}

void loop_listen(void)
{
	/* Children inherit the context, which marks them as servers. */
	must(rdma_listen(bound_id(&server, &server), 0));
}

/* A QPN that is still in use would make the connection look stale. */
static struct rdma_conn_param *fresh_param(void)
{
	static struct rdma_conn_param param = {
		.qp_num = 0x100,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};

	param.qp_num++;
	return &param;
}

static void handle_event(void)
{
	enum rdma_cm_event_type type;
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	must(rdma_get_cm_event(channel, &event));
	type = event->event;
	id = event->id;
	if (event->status)
		errx(1, "%s, status %d", rdma_event_str(type), event->status);
	must(rdma_ack_cm_event(event));

	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(rdma_resolve_route(id, RESOLVE_MS));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		reached[RESOLVED]++;
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		must(rdma_accept(id, fresh_param()));
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		must(rdma_establish(id));
		reached[CONNECTED]++;
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		reached[ACCEPTED]++;
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		if (id->context == &server)
			must(rdma_disconnect(id));
		must(rdma_destroy_id(id));
		reached[CLOSED]++;
		break;
	default:
		errx(1, "unexpected %s", rdma_event_str(type));
	}
}

void loop_wait(enum milestone milestone, unsigned int count)
{
	while (reached[milestone] < count)
		handle_event();
	reached[milestone] -= count;
}

void loop_resolve(struct rdma_cm_id **ids, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		must(rdma_create_id(channel, &ids[i], NULL, RDMA_PS_TCP));
		must(rdma_resolve_addr(ids[i], (struct sockaddr *)&client,
				       (struct sockaddr *)&server, RESOLVE_MS));
	}
}

void loop_connect(struct rdma_cm_id **ids, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		must(rdma_connect(ids[i], fresh_param()));
}

void loop_disconnect(struct rdma_cm_id **ids, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		must(rdma_disconnect(ids[i]));
}
