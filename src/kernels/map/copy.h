/* Picks the kernel that copies a plane. */
#ifndef TILEPOOL_KERNELS_MAP_COPY_H
#define TILEPOOL_KERNELS_MAP_COPY_H

#include "src/kernels/map/tables.h"
#include "src/kernels/target.h"

/* May swap the plane's rows and columns to suit the kernel. */
tpi_copy_kernel tpi_copy_prepare(tpi_target target, tpi_plane *plane);

/* The same, bypassing the caches where the plane allows. Such copies are then to be finished. */
tpi_copy_kernel tpi_stream_prepare(tpi_target target, tpi_plane *plane);

#endif
