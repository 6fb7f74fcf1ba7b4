// SPDX-License-Identifier: GPL-2.0
/*
 * Memory pressure: the hog takes all free memory, and gives a little back only
 * to a task that reclaims for itself. So allocations that may sleep are slow,
 * the others live on the reserves, and nothing is killed.
 */

#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/oom.h>
#include <linux/shrinker.h>
#include <linux/swap.h>

#include "rig.h"

#define LARGEST_ORDER	6
#define OOM_PAGES	256

/* Guards the list and the count. Each block's order is in its first page. */
static DEFINE_SPINLOCK(hog_lock);
static LIST_HEAD(blocks);
static unsigned long nr_pages;

static void take_all(void)
{
	const gfp_t gfp = __GFP_NOWARN | __GFP_NOMEMALLOC;
	struct page *page;
	int order;

	for (order = LARGEST_ORDER; order >= 0; order--) {
		while ((page = alloc_pages(gfp, order))) {
			set_page_private(page, order);
			spin_lock(&hog_lock);
			list_add_tail(&page->lru, &blocks);
			nr_pages += BIT(order);
			spin_unlock(&hog_lock);
		}
	}
}

static unsigned long give_back(unsigned long wanted)
{
	unsigned long given = 0;
	unsigned int order;
	struct page *page;

	spin_lock(&hog_lock);
	while (given < wanted && !list_empty(&blocks)) {
		page = list_first_entry(&blocks, struct page, lru);
		order = page_private(page);
		list_del(&page->lru);
		set_page_private(page, 0);
		__free_pages(page, order);
		given += BIT(order);
	}
	nr_pages -= given;
	spin_unlock(&hog_lock);
	return given;
}

static void report_progress(unsigned long pages)
{
#ifdef SHRINKER_ALLOCATED
	mm_account_reclaimed_pages(pages);
#else
	if (current->reclaim_state)
		current->reclaim_state->reclaimed_slab += pages;
#endif
}

static unsigned long count_pages(struct shrinker *shrinker, struct shrink_control *sc)
{
	return current_is_kswapd() ? 0 : READ_ONCE(nr_pages);
}

static unsigned long scan_pages(struct shrinker *shrinker, struct shrink_control *sc)
{
	/* Or the reclaimer would see no progress, and go on until all is back. */
	report_progress(give_back(sc->nr_to_scan));
	return SHRINK_STOP;
}

/* Reclaim gives up if the reserves are too low for one scan to fill them. */
static int avert_oom(struct notifier_block *block, unsigned long unused, void *freed)
{
	*(unsigned long *)freed += give_back(OOM_PAGES);
	return NOTIFY_OK;
}

static struct notifier_block oom_block = { .notifier_call = avert_oom };

static int hog(void *unused, u64 on)
{
	if (on)
		take_all();
	else
		give_back(ULONG_MAX);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(hog_fops, NULL, hog, "%llu\n");

/* Since Linux 6.7 the kernel allocates shrinkers itself. */
#ifdef SHRINKER_ALLOCATED
static struct shrinker *shrinker;

static int add_shrinker(void)
{
	shrinker = shrinker_alloc(0, KBUILD_MODNAME);
	if (!shrinker)
		return -ENOMEM;
	shrinker->count_objects = count_pages;
	shrinker->scan_objects = scan_pages;
	shrinker_register(shrinker);
	return 0;
}

static void remove_shrinker(void)
{
	shrinker_free(shrinker);
}
#else
static struct shrinker shrinker = {
	.count_objects = count_pages,
	.scan_objects = scan_pages,
	.seeks = DEFAULT_SEEKS,
};

static int add_shrinker(void)
{
	return register_shrinker(&shrinker, KBUILD_MODNAME);
}

static void remove_shrinker(void)
{
	unregister_shrinker(&shrinker);
}
#endif

int hog_init(struct dentry *top)
{
	debugfs_create_file_unsafe("hog", 0200, top, NULL, &hog_fops);
	return add_shrinker() ?: register_oom_notifier(&oom_block);
}

void hog_exit(void)
{
	unregister_oom_notifier(&oom_block);
	remove_shrinker();
}
