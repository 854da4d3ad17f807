// SPDX-License-Identifier: MIT
// A driver as written for Linux 6.1, with one of each thing that later versions took away.
#include <linux/device.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/slab.h>
#include <linux/dma-buf.h>

static struct class *class;

static int acme_probe(struct platform_device *dev)
{
	platform_set_drvdata(dev, kzalloc(64, GFP_KERNEL));
	return 0;
}

// From 6.11 it returns nothing.
static int acme_remove(struct platform_device *dev)
{
	dma_buf_put(platform_get_drvdata(dev)); // in a namespace
	return 0;
}

static struct platform_driver acme_driver = {
	.probe = acme_probe,
	.remove = acme_remove,
	.driver.name = "acme",
};

static int acme_iterate(struct file *file, struct dir_context *context) { return 0; }

// iterate went in 6.5.
const struct file_operations acme_files = {.iterate = acme_iterate, .llseek = noop_llseek};

// No kernel has this struct, so none can change it.
struct acme_hooks {
	int (*probe)(struct platform_device *);
} acme_hooks = {acme_probe};

static int __init acme_init(void)
{
	class = class_create(THIS_MODULE, "acme");
	return platform_driver_register(&acme_driver);
}
module_init(acme_init);

MODULE_IMPORT_NS(DMA_BUF);
MODULE_LICENSE("Dual MIT/GPL");
