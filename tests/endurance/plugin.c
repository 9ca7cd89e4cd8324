/* A host's plugin, which holds a device for as long as it is loaded. */
#include "tilepool.h"

__attribute__((visibility("default"))) tp_device *plugin_device;

__attribute__((constructor)) static void load(void) { tp_device_create(NULL, &plugin_device); }
__attribute__((destructor)) static void unload(void) { tp_device_destroy(plugin_device); }
