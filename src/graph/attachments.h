/* A node is plain data that passes copy freely, so it only points to larger attributes, such as a
 * footprint's mask. The attachments of a graph form a list that never changes but at its head, and
 * each plan shares the list that it was compiled from. */
#ifndef TILEPOOL_GRAPH_ATTACHMENTS_H
#define TILEPOOL_GRAPH_ATTACHMENTS_H

#include <stddef.h>

/* The empty list is NULL. */
typedef struct tpi_attachments tpi_attachments;

/* Gives memory that lives as long as the list, aligned to a cache line and not zeroed. It is NULL
 * if memory ran out. */
void *tpi_attach(tpi_attachments **list, size_t bytes);

tpi_attachments *tpi_attachments_share(tpi_attachments *list);
void tpi_attachments_release(tpi_attachments *list);

#endif
