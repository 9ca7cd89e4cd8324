/* A device's options, checked and with the environment's defaults. */
#ifndef TILEPOOL_SCHED_OPTIONS_H
#define TILEPOOL_SCHED_OPTIONS_H

#include "tilepool.h"

/* `threads` stays 0 if the topology is to decide; spin_us becomes the real time. */
tp_status tpi_options_settle(tp_device_options *options);

#endif
