/* Makes a pipeline that can run from its funcs, and describes it. */
#include "src/kernels/pipeline/pipeline.h"

#include <inttypes.h>
#include <string.h>

#include "src/base/status.h"
#include "src/kernels/fp_flags.h"
#include "src/kernels/pipeline/bounds.h"

/* A program for the few places that a cut leaves of a row is not worth a twin. */
static bool takes_remainders(const tpi_pipeline *self, int program) {
    const tpi_pass *pass = self->passes;
    while (pass->narrow_program < program) pass++;
    return pass->part == TPI_FIRST_PERIOD ||
           (program != pass->program && pass->column_axes >> TPI_W & 1);
}

/* The twins follow the programs. Returns the scratch that the code needs in `bytes`. */
static tp_status generate(tpi_pipeline *self, int64_t *bytes) {
    const tpi_pipeline_options *options = &self->options;
    const int own = self->program_count;
    tpi_program *all = tpi_alloc(2 * (size_t)own, sizeof *all);
    if (!all) return TP_OUT_OF_MEMORY;
    memcpy(all, self->programs, (size_t)own * sizeof *all);
    tp_status status = TP_OK;
    int count = own;
    const bool has_twins =
        !tpi_ir_features_of(options->target).has_maximum && tpi_invalid_flag_works();
    for (int p = 0; has_twins && p < own && status == TP_OK; p++) {
        if (takes_remainders(self, p)) continue;
        status = tpi_drop_nan_checks(&all[p], &all[count]);
        count += all[count].instructions != NULL;
    }
    if (status == TP_OK)
        status = tpi_code_acquire(options->cache, options->target, all, count, &self->code);
    for (int p = 0, twin = own; self->code && p < own; p++) {
        self->executables[p].entry = tpi_code_entry_of(self->code, p);
        if (twin < count && all[twin].steps == all[p].steps)
            self->executables[p].optimistic = tpi_code_entry_of(self->code, twin++);
    }
    self->is_optimistic = self->code && count > own;
    for (int p = 0; p < count; p++) {
        if (self->code) *bytes = tpi_max(*bytes, tpi_code_scratch_bytes(self->code, p));
        if (p >= own) tpi_free(all[p].instructions);
    }
    tpi_free(all);
    return status;
}

/* Gives the offset of some more workspace, which starts a cache line. */
static int64_t reserve(tpi_pipeline *self, int64_t bytes) {
    const int64_t offset = tpi_round_up(self->workspace_bytes, TPI_CACHE_LINE);
    self->workspace_bytes = tpi_add_saturated(offset, bytes);
    return offset;
}

static tp_status make_executable(tpi_pipeline *self) {
    int64_t scratch = 0, cursors = 0, most_cursors = 0;
    self->executables = tpi_alloc((size_t)self->program_count, sizeof *self->executables);
    if (!self->executables) return TP_OUT_OF_MEMORY;
    if (self->options.cache) TPI_TRY(generate(self, &scratch));
    for (int p = 0; !self->code && p < self->program_count; p++) {
        tpi_bytecode **bytecode = &self->executables[p].bytecode;
        TPI_TRY(tpi_bytecode_create(self->options.target, &self->programs[p], bytecode));
        scratch = tpi_max(scratch, tpi_bytecode_scratch_bytes(*bytecode));
    }
    for (tpi_pass *pass = self->passes; pass != self->passes + self->pass_count; pass++) {
        pass->first_cursor = (int)cursors;
        cursors += (int64_t)pass->cursor_count * pass->walked_count;
        most_cursors = tpi_max(most_cursors, pass->cursor_count);
    }
    self->zeros_before = tpi_round_up(self->zeros_before, TPI_CACHE_LINE);
    self->zeros_offset = reserve(self, tpi_add_saturated(self->zeros_before, self->zeros_after));
    self->passes_offset = reserve(self, self->pass_count * (int64_t)sizeof(tpi_pass_state));
    self->cursors_offset = reserve(self, cursors * (int64_t)sizeof(tpi_cursor));
    self->call_offset = reserve(
        self,
        tpi_program_scratch_offset(&(tpi_program){.cursor_count = (int)most_cursors}) + scratch);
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
    tpi_region_state *states = tpi_alloc(funcs, sizeof *states);
    if (!states) return TP_OUT_OF_MEMORY;
    tpi_fold_storage(self, states);
    tpi_free(states);
    for (int loop = self->loop_count - 1; loop >= 0; loop--) {
        if (!tpi_is_padded(tpi_region_func(self, loop))) TPI_TRY(tpi_form_passes(self, loop));
    }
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
    for (int p = 0; p < pipeline->pass_count; p++) {
        if (pipeline->passes[p].part != TPI_LAST_PERIOD) tpi_free(pipeline->passes[p].cursors);
    }
    for (int p = 0; p < pipeline->program_count; p++) {
        if (pipeline->executables) tpi_free(pipeline->executables[p].bytecode);
        tpi_program_free(&pipeline->programs[p]);
    }
    void *const blocks[] = {pipeline->funcs.at, pipeline->placements,
                            pipeline->uses,     pipeline->demands,
                            pipeline->regions,  pipeline->passes,
                            pipeline->programs, pipeline->executables,
                            pipeline->buffers,  pipeline};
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
    tpi_text_put(text, "%d row program%s, %s for %s", pipeline->program_count,
                 pipeline->program_count == 1 ? "" : "s",
                 pipeline->code ? "generated" : "interpreted",
                 tpi_target_name(pipeline->options.target));
    if (pipeline->unrolled_axis != TPI_NO_AXIS)
        tpi_text_put(text, ", unrolled %s", pipeline->unrolled_axis == TPI_W ? "rows" : "planes");
    double bytes = 0;
    for (const tpi_func_buffer *ring = pipeline->buffers;
         ring != pipeline->buffers + pipeline->buffer_count; ring++) {
        if (ring->kind == TPI_BUFFER_RING)
            bytes += (double)ring->rows * ring->func_count * (double)ring->func_bytes;
    }
    if (bytes == 0) return;
    tpi_text_put(text, ", rings of %.0f bytes, bands of %" PRId64 " along %c", bytes,
                 pipeline->band, axis_names[pipeline->band_axis]);
    if (pipeline->strip < INT64_MAX) tpi_text_put(text, ", strips of %" PRId64, pipeline->strip);
}

static void print_cursor(const tpi_pipeline *pipeline, const tpi_cursor_rule *rule,
                         tpi_text *text) {
    static const char *const redirections[] = {[TPI_NEVER_OUTSIDE] = "",
                                               [TPI_TO_ZEROS] = " (or zeros)",
                                               [TPI_TO_NEAREST_TAP] = " (or the nearest tap)",
                                               [TPI_TO_REFLECTED] = " (or reflected)",
                                               [TPI_TO_SYMMETRIC] = " (or symmetric)",
                                               [TPI_TO_FOLD] = " (folded)"};
    const tpi_func_buffer *buffer = &pipeline->buffers[rule->buffer];
    const bool is_output = pipeline->funcs.at[buffer->func].kind == TPI_FUNC_OUTPUT;
    const char *name = buffer->kind == TPI_BUFFER_RING    ? "ring"
                       : buffer->kind == TPI_BUFFER_TABLE ? "table"
                       : is_output                        ? "result"
                                                          : "operand";
    tpi_text_put(text, "%s%s %d", buffer->kind == TPI_BUFFER_STAGED ? "staged " : "", name,
                 rule->buffer);
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        const tpi_axis_rule *along = &rule->along[axis];
        if (along->stride == 1 && along->offset == 0 && !along->redirection) continue;
        tpi_text_put(text, " at %" PRId64 "*%c%+" PRId64 "%s", along->stride, axis_names[axis],
                     along->offset, redirections[along->redirection]);
    }
}

static void print_program(const tpi_pipeline *pipeline, const tpi_pass *pass, int number,
                          const char *new_line, const char *indented, tpi_text *text) {
    const tpi_program *program = &pipeline->programs[number];
    tpi_text_put(text, "%sprogram %d: %d column%s an iteration", new_line, number, program->width,
                 program->width == 1 ? "" : "s");
    for (int c = 0; c < program->cursor_count; c++) {
        tpi_text_put(text, "%sc%d: step %d in ", indented, c, program->steps[c]);
        print_cursor(pipeline, &pass->cursors[c], text);
    }
    tpi_program_print(program, indented, text);
}

void tpi_pipeline_print(const tpi_pipeline *pipeline, const char *new_line, const char *indented,
                        tpi_text *text) {
    for (const tpi_pass *pass = pipeline->passes; pass != pipeline->passes + pipeline->pass_count;
         pass++) {
        if (pass->part == TPI_LAST_PERIOD) continue;
        print_program(pipeline, pass, pass->program, new_line, indented, text);
        if (pass->narrow_program != pass->program)
            print_program(pipeline, pass, pass->narrow_program, new_line, indented, text);
    }
}
