/* From funcs to a pipeline that can run, one phase after another. */
#include <inttypes.h>

#include "src/base/status.h"
#include "src/kernels/fp_flags.h"
#include "src/kernels/pipeline/bounds.h"

static tp_status emit_programs(tpi_pipeline *self, tpi_region_state *states) {
    for (int r = 0; r < self->loop_count; r++) {
        if (self->regions[r].is_output)
            states[r].box = tpi_box_in_blocks(self, tpi_region_func(self, r)->memory.first_box);
    }
    tpi_infer_boxes(self, states);
    for (int index = 0; index < self->loop_count; index++)
        TPI_TRY(tpi_emit_program(self, index, &states[index].box));
    return TP_OK;
}

/* Returns the scratch that the code needs in `bytes`. */
static tp_status generate(tpi_pipeline *self, int64_t *bytes) {
    const tpi_pipeline_options *options = &self->options;
    tp_status status = TP_OK;
    int count = self->loop_count;
    for (int index = 0; index < self->loop_count && status == TP_OK; index++) {
        if (tpi_has_nan_checks(&self->programs[index]) && tpi_invalid_flag_works())
            status = tpi_drop_nan_checks(&self->programs[index], &self->programs[count++]);
    }
    if (status == TP_OK)
        status =
            tpi_code_acquire(options->cache, options->target, self->programs, count, &self->code);
    for (int index = 0, twin = self->loop_count; self->code && index < self->loop_count; index++) {
        self->loops[index].entry = tpi_code_entry_of(self->code, index);
        if (twin < count && self->programs[twin].steps == self->programs[index].steps)
            self->loops[index].optimistic = tpi_code_entry_of(self->code, twin++);
    }
    self->is_optimistic = self->code && count > self->loop_count;
    for (int index = 0; index < count; index++) {
        if (self->code) *bytes = tpi_max(*bytes, tpi_code_scratch_bytes(self->code, index));
        if (index >= self->loop_count) tpi_free(self->programs[index].instructions);
    }
    return status;
}

/* Generated code takes no row that is shorter than an iteration, so those go to the interpreter. */
static tp_status make_executable(tpi_pipeline *self) {
    int64_t scratch = 0, call_bytes = 0;
    int cursors = 0;
    if (self->options.cache) TPI_TRY(generate(self, &scratch));
    for (int index = 0; index < self->loop_count; index++) {
        tpi_row_loop *loop = &self->loops[index];
        const tpi_program *program = &self->programs[index];
        loop->first_cursor = cursors;
        cursors += loop->cursor_count * loop->walked_count;
        call_bytes = tpi_max(call_bytes, tpi_program_scratch_offset(program));
        if (loop->entry && program->width == 1) continue;
        TPI_TRY(tpi_bytecode_create(self->options.target, program, &loop->bytecode));
        scratch = tpi_max(scratch, tpi_bytecode_scratch_bytes(loop->bytecode));
    }
    self->cursors_offset =
        tpi_round_up(tpi_add_saturated(self->zeros_offset, self->zeros_bytes), TPI_CACHE_LINE);
    self->call_offset =
        tpi_round_up(tpi_add_saturated(self->cursors_offset, cursors * (int64_t)sizeof(tpi_cursor)),
                     TPI_CACHE_LINE);
    self->workspace_bytes = tpi_add_saturated(self->call_offset, call_bytes + scratch);
    return TP_OK;
}

/* A run needs only the funcs that have buffers. The others would be most of a long pipeline's
 * memory. */
static tp_status drop_inlined_funcs(tpi_pipeline *self) {
    enum { MIN_DROPPED = 16 };
    int kept = 0;
    for (int f = 0; f < self->funcs.count; f++) kept += self->placements[f].buffer != TPI_NO_INDEX;
    if (self->funcs.count - kept < MIN_DROPPED) return TP_OK;
    kept = 0;
    for (int f = 0; f < self->funcs.count; f++) {
        const tpi_placement placement = self->placements[f];
        if (placement.buffer == TPI_NO_INDEX) continue;
        if (self->buffers[placement.buffer].func == f) self->buffers[placement.buffer].func = kept;
        for (int r = 0; r < self->region_count; r++) {
            if (self->regions[r].func == f) self->regions[r].func = kept;
        }
        self->funcs.at[kept] = self->funcs.at[f];
        self->placements[kept++] = placement;
    }
    self->funcs.count = self->funcs.capacity = kept;
    const size_t regions = (size_t)self->region_count, buffers = (size_t)self->buffer_count;
    tpi_func *fewer_funcs =
        tpi_grow(self->funcs.at, (size_t)kept, (size_t)kept, sizeof *fewer_funcs);
    if (fewer_funcs) self->funcs.at = fewer_funcs;
    tpi_region *fewer_regions = tpi_grow(self->regions, regions, regions, sizeof *fewer_regions);
    if (fewer_regions) self->regions = fewer_regions;
    tpi_func_buffer *fewer_buffers =
        tpi_grow(self->buffers, buffers, buffers, sizeof *fewer_buffers);
    if (fewer_buffers) self->buffers = fewer_buffers;
    return fewer_funcs && fewer_regions && fewer_buffers ? TP_OK : TP_OUT_OF_MEMORY;
}

static tp_status build(tpi_pipeline *self) {
    const size_t funcs = (size_t)self->funcs.count;
    self->placements = tpi_alloc(funcs, sizeof *self->placements);
    self->regions = tpi_alloc(funcs, sizeof *self->regions);
    self->buffers = tpi_alloc(funcs, sizeof *self->buffers);
    if (self->funcs.has_failed || !self->placements || !self->regions || !self->buffers)
        return TP_OUT_OF_MEMORY;
    self->block = tpi_layout_block(self->options.layout);
    self->is_nspc = self->options.layout == TP_NSPC && self->funcs.at[funcs - 1].dims[TPI_C] > 1;
    tpi_choose_unrolling(self);
    TPI_TRY(tpi_form_loops(self));
    self->loops = tpi_alloc((size_t)self->loop_count, sizeof *self->loops);
    self->programs = tpi_alloc(2 * (size_t)self->loop_count, sizeof *self->programs);
    tpi_region_state *states = tpi_alloc(funcs, sizeof *states);
    tp_status status = TP_OUT_OF_MEMORY;
    if (self->loops && self->programs && states) {
        tpi_fold_storage(self, states);
        status = emit_programs(self, states);
    }
    tpi_free(states);
    TPI_TRY(status);
    TPI_TRY(make_executable(self));
    return drop_inlined_funcs(self);
}

static tp_status create(tpi_algorithm *define, const void *context,
                        const tpi_pipeline_options *options, bool avoids_overflow,
                        tpi_pipeline **pipeline) {
    tpi_pipeline *made = *pipeline = tpi_alloc(1, sizeof *made);
    if (!made) return TP_OUT_OF_MEMORY;
    made->options = *options;
    made->funcs.avoids_overflow = avoids_overflow;
    if (avoids_overflow) made->options.cache = NULL;
    define(context, &made->funcs);
    return build(made);
}

tp_status tpi_pipeline_create(tpi_algorithm *define, const void *context,
                              const tpi_pipeline_options *options, tpi_pipeline **pipeline) {
    tp_status status = create(define, context, options, false, pipeline);
    if (status == TP_OK && (*pipeline)->funcs.may_overflow)
        status = create(define, context, options, true, &(*pipeline)->after_overflow);
    if (status == TP_OK) return TP_OK;
    tpi_pipeline_destroy(*pipeline);
    *pipeline = NULL;
    return status;
}

static void destroy(tpi_pipeline *pipeline) {
    if (!pipeline) return;
    tpi_code_release(pipeline->options.cache, pipeline->code);
    for (int index = 0; pipeline->loops && pipeline->programs && index < pipeline->loop_count;
         index++) {
        tpi_free(pipeline->loops[index].cursors);
        tpi_free(pipeline->loops[index].bytecode);
        tpi_program_free(&pipeline->programs[index]);
    }
    void *const blocks[] = {pipeline->funcs.at, pipeline->placements, pipeline->uses,
                            pipeline->demands,  pipeline->regions,    pipeline->loops,
                            pipeline->programs, pipeline->buffers,    pipeline};
    for (size_t i = 0; i < TPI_COUNT(blocks); i++) tpi_free(blocks[i]);
}

void tpi_pipeline_destroy(tpi_pipeline *pipeline) {
    if (pipeline) destroy(pipeline->after_overflow);
    destroy(pipeline);
}

int64_t tpi_pipeline_workspace_bytes(const tpi_pipeline *pipeline) {
    const tpi_pipeline *other = pipeline->after_overflow;
    return tpi_max(pipeline->workspace_bytes, other ? other->workspace_bytes : 0);
}

static const char axis_names[] = "NCDHW";

void tpi_pipeline_describe(const tpi_pipeline *pipeline, tpi_text *text) {
    tpi_text_put(text, "%d row program%s, %s for %s", pipeline->loop_count,
                 pipeline->loop_count == 1 ? "" : "s", pipeline->code ? "generated" : "interpreted",
                 tpi_target_name(pipeline->options.target));
    if (pipeline->unrolls_rows) tpi_text_put(text, ", unrolled rows");
    double bytes = 0;
    for (const tpi_func_buffer *ring = pipeline->buffers;
         ring != pipeline->buffers + pipeline->buffer_count; ring++) {
        if (ring->kind == TPI_BUFFER_RING)
            bytes += (double)ring->rows * ring->func_count * (double)ring->func_bytes;
    }
    if (bytes == 0) return;
    tpi_text_put(text, ", rings of %.0f bytes, bands of %" PRId64 " along %c", bytes,
                 pipeline->band, axis_names[pipeline->streaming_axis]);
    if (pipeline->strip < INT64_MAX) tpi_text_put(text, ", strips of %" PRId64, pipeline->strip);
}

static void print_cursor(const tpi_pipeline *pipeline, const tpi_cursor_rule *rule,
                         tpi_text *text) {
    static const char *const borders[] = {[TPI_BORDER_NONE] = "",
                                          [TPI_BORDER_ZEROS] = ", or zeros",
                                          [TPI_BORDER_NEAREST_TAP] = ", or the nearest tap"};
    const tpi_func_buffer *buffer = &pipeline->buffers[rule->buffer];
    const bool is_output = pipeline->funcs.at[buffer->func].kind == TPI_FUNC_OUTPUT;
    const char *name = buffer->kind == TPI_BUFFER_RING    ? "ring"
                       : buffer->kind == TPI_BUFFER_TABLE ? "table"
                       : is_output                        ? "result"
                                                          : "operand";
    tpi_text_put(text, "%s%s %d", buffer->kind == TPI_BUFFER_STAGED ? "staged " : "", name,
                 rule->buffer);
    if (rule->axis == TPI_NO_AXIS) return;
    tpi_text_put(text, " at %" PRId64 "*%c%+" PRId64 "%s", rule->stride, axis_names[rule->axis],
                 rule->offset, borders[rule->border]);
}

void tpi_pipeline_print(const tpi_pipeline *pipeline, const char *new_line, const char *indented,
                        tpi_text *text) {
    for (int index = pipeline->loop_count - 1; index >= 0; index--) {
        const tpi_program *program = &pipeline->programs[index];
        tpi_text_put(text, "%sprogram %d: %d column%s an iteration", new_line,
                     pipeline->loop_count - 1 - index, program->width,
                     program->width == 1 ? "" : "s");
        for (int c = 0; c < program->cursor_count; c++) {
            tpi_text_put(text, "%sc%d: step %d in ", indented, c, program->steps[c]);
            print_cursor(pipeline, &pipeline->loops[index].cursors[c], text);
        }
        tpi_program_print(program, indented, text);
    }
}
