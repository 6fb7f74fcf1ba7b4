// SPDX-License-Identifier: GPL-2.0
/* Checks the state table, and prints it for the manual. */

#include <ctype.h>
#include <errno.h>

#include "sim.h"

/* Doing nothing is a decision only if it has a reason. */
static bool decides(const struct cm_rule *rule)
{
	return rule->error || rule->cause || rule->act || rule->send ||
	       rule->event || rule->next != CM_SAME_STATE;
}

static const char *fault(const struct cm_rule *rules, enum cm_state state)
{
	const struct cm_rule *rule, *found = NULL;

	for (rule = rules; rule && rule->states; rule++) {
		if (!(rule->states & BIT(state)))
			continue;
		if (found)
			return "has two rules";
		found = rule;
	}
	if (!found || !decides(found))
		return "is undecided";
	/* The module relies on this: it never has to undo one for the other. */
	if (found->send && found->event)
		return "both sends and raises an event";
	return NULL;
}

/* Prints the faulty cells, and returns their number. */
unsigned int table_check(const struct cm_rule *const *rules)
{
	unsigned int input, state, faults = 0;

	for (input = 0; input < CM_INPUTS; input++) {
		for (state = 0; state < CM_STATES; state++) {
			const char *what = fault(rules[input], state);

			if (!what)
				continue;
			printf("%s in %s %s\n", input_words.names[input],
			       state_words.names[state], what);
			faults++;
		}
	}
	return faults;
}

static void print_states(u32 states)
{
	const char *comma = "";
	unsigned int state;

	for (state = 0; state < CM_STATES; state++) {
		if (states & BIT(state)) {
			printf("%s%s", comma, state_words.names[state]);
			comma = ", ";
		}
	}
}

static void print_send(const struct cm_rule *rule)
{
	static const char *const how[] = {
		[CM_SEND_ONCE] = "",
		[CM_SEND_REQUEST] = ", repeated",
		[CM_SEND_ANSWER] = " to the sender",
	};
	const char *name = msg_words.names[rule->msg];

	if (rule->send == CM_SEND_REPEAT) {
		printf("the request again");
	} else if (rule->send == CM_SEND_HELD) {
		printf("the request, if it is held");
	} else if (rule->send) {
		for (; *name; name++)
			putchar(toupper(*name));
		printf("%s", how[rule->send]);
	}
}

static void print_remark(const struct cm_rule *rule)
{
	if (rule->error)
		printf(rule->error == -EISCONN ? "`-EISCONN`" : "`-EINVAL`");
	if (rule->cause)
		printf("%s `%s`", rule->send || rule->act ? "counted as" : "ignored:",
		       cause_words.names[rule->cause]);
	if (rule->note)
		printf("%s%s", rule->cause ? "; " : "", rule->note);
}

static bool is_inert(const struct cm_rule *rule)
{
	return !rule->act && !rule->send && !rule->event &&
	       rule->next == CM_SAME_STATE;
}

void table_print(void)
{
	const struct cm_rule *rule;
	unsigned int input;

	puts("| Input | In state | Sends | Event | Next state | Remark |");
	puts("|---|---|---|---|---|---|");
	for (input = 0; input < CM_INPUTS; input++) {
		for (rule = cm_rules[input]; rule->states; rule++) {
			bool first = rule == cm_rules[input];

			printf("| %s | ", first ? input_words.names[input] : "");
			if (!rule[1].states && is_inert(rule))
				printf(first ? "any" : "any other");
			else
				print_states(rule->states);
			printf(" | ");
			print_send(rule);
			printf(" | %s | %s | ",
			       rule->event ? event_words.names[rule->event] : "",
			       rule->next == CM_SAME_STATE ? "" :
			       state_words.names[rule->next]);
			print_remark(rule);
			puts(" |");
		}
	}
}
