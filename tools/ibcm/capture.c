// SPDX-License-Identifier: GPL-2.0
/*
 * ibcm capture: CM messages as a pcap file. The CM sees a MAD and its addresses,
 * so the headers around it (IBA chapters 5, 7 and 9) are made up from those.
 * Wireshark 4.0 reads InfiniBand only from ERF records, not as a link type of its own.
 */

#include <endian.h>
#include <fcntl.h>
#include <pcap/pcap.h>
#include <unistd.h>

#include "ibcm.h"

#define ERF_INFINIBAND	21
#define ERF_ANY_LENGTH	0x04
#define MAD_SIZE	256
#define NEXT_IS_BTH	2
#define NEXT_IS_GRH	3
#define GRH_VERSION	(6U << 28)
#define GRH_NEXT_IS_BTH	0x1b
#define UD_SEND_ONLY	0x64
#define GSI_QPN		1
#define GSI_QKEY	0x80010000
#define ICRC_SIZE	4
#define VCRC_SIZE	2

struct erf_header {
	uint64_t time;		/* little-endian seconds, with 32 bits of fraction */
	uint8_t type, flags;
	uint16_t record_size, lost, wire_size;
};

struct local_route {
	uint8_t lane, sl_next;
	uint16_t dlid, words, slid;
};

struct global_route {
	uint32_t version;
	uint16_t payload_size;
	uint8_t next, hop_limit;
	struct in6_addr sgid, dgid;
};

struct transport {
	uint8_t opcode, flags;
	uint16_t pkey;
	uint32_t destination_qpn, psn;
	uint32_t qkey, source_qpn;
};

#define MAX_FRAME	(sizeof(struct local_route) + sizeof(struct global_route) + \
			 sizeof(struct transport) + MAD_SIZE + ICRC_SIZE + VCRC_SIZE)

struct record {
	struct erf_header erf;
	uint8_t frame[MAX_FRAME];
};

/* Returns its size. @frame is MAX_FRAME zeroes, which stand for the CRCs. */
static size_t make_frame(json_object *packet, uint8_t *frame)
{
	bool inbound = is(packet, "direction", "in");
	json_object *from = member(packet, inbound ? "remote" : "local");
	json_object *to = member(packet, inbound ? "local" : "remote");
	size_t mad_size = json_object_get_string_len(member(packet, "mad"));
	size_t kept = mad_size < MAD_SIZE ? mad_size : MAD_SIZE;
	size_t payload = sizeof(struct transport) + kept + ICRC_SIZE;
	struct global_route global = {
		htonl(GRH_VERSION), htons(payload), GRH_NEXT_IS_BTH, .hop_limit = 1,
	};
	bool routed = read_ip(string(from, "gid"), &global.sgid) &&
		      read_ip(string(to, "gid"), &global.dgid);
	size_t size = sizeof(struct local_route) + routed * sizeof(global) + payload;
	struct local_route local = {
		.sl_next = number(packet, "sl") << 4 | (routed ? NEXT_IS_GRH : NEXT_IS_BTH),
		.dlid = htons(number(to, "lid")),
		.words = htons(size / sizeof(uint32_t)),
		.slid = htons(number(from, "lid")),
	};
	struct transport transport = {
		.opcode = UD_SEND_ONLY,
		.pkey = htons(number(packet, "pkey")),
		.destination_qpn = htonl(GSI_QPN),
		.qkey = htonl(GSI_QKEY),
		.source_qpn = htonl(GSI_QPN),
	};

	frame = mempcpy(frame, &local, sizeof(local));
	frame = mempcpy(frame, &global, routed * sizeof(global));
	frame = mempcpy(frame, &transport, sizeof(transport));
	memcpy(frame, string(packet, "mad"), kept);
	return size + VCRC_SIZE;
}

static void write_packet(json_object *packet, void *dumper)
{
	uint64_t time = number(packet, "time_us");
	struct pcap_pkthdr header = { .ts = { time / US_PER_SECOND, time % US_PER_SECOND } };
	struct record record = {};
	size_t size = make_frame(packet, record.frame);

	header.len = sizeof(record.erf) + size;
	header.caplen = header.len;
	record.erf = (struct erf_header){
		.time = htole64(((uint64_t)header.ts.tv_sec << 32) +
				((uint64_t)header.ts.tv_usec << 32) / US_PER_SECOND),
		.type = ERF_INFINIBAND,
		.flags = ERF_ANY_LENGTH,
		.record_size = htons(header.len),
		.wire_size = htons(size),
	};
	pcap_dump(dumper, &header, (void *)&record);
	if (ferror(pcap_dump_file(dumper)))
		err(EXIT_FAILURE, "cannot write %s", words("%s", options.file).text);
}

static void print_gap(uint64_t missed)
{
	fprintf(stderr, "%" PRIu64 " messages missed\n", missed);
}

/* Private data may be secret, so others cannot read a new file. */
static FILE *open_file(void)
{
	int fd = strcmp(options.file, "-") ?
		 open(options.file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) :
		 dup(STDOUT_FILENO);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (!file)
		err(EXIT_FAILURE, "cannot create %s", words("%s", options.file).text);
	return file;
}

static void print_tally(struct tally tally)
{
	json_object *summary = new_object();

	set_number(summary, "captured", tally.shown);
	set_number(summary, "missed", tally.missed);
	if (options.json)
		print_json(summary);
	else
		fprintf(stderr, "%" PRIu64 " messages captured, %" PRIu64 " missed\n", tally.shown,
			tally.missed);
	json_object_put(summary);
}

int run_capture(void)
{
	pcap_t *pcap = pcap_open_dead(DLT_ERF, sizeof(struct record));
	pcap_dumper_t *dumper;
	struct tally tally;

	if (!options.file)
		errx(EXIT_USAGE, "capture needs -w FILE; \"-\" is standard output");
	if (!strcmp(options.file, "-") && (options.json || isatty(STDOUT_FILENO)))
		errx(EXIT_USAGE, "-w - needs a pipe or a file on standard output, and no -j");
	/* First, so that an old file stays if we may not capture. */
	join(IB_CM_NL_GROUP_PACKETS);
	dumper = pcap ? pcap_dump_fopen(pcap, open_file()) : NULL;
	if (!dumper || pcap_dump_flush(dumper))
		err(EXIT_FAILURE, "cannot write %s", words("%s", options.file).text);
	fputs("Capturing; Ctrl-C stops.\n", stderr);
	tally = follow(write_packet, print_gap, dumper);
	if (pcap_dump_flush(dumper))
		err(EXIT_FAILURE, "cannot write %s", words("%s", options.file).text);
	pcap_dump_close(dumper);
	pcap_close(pcap);
	print_tally(tally);
	return EXIT_SUCCESS;
}
