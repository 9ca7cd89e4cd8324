/* ONNX Runtime, through its C API. */
#include "tools/benchmark/flat_indices.h"
#include "tools/benchmark/onnx_model.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    runner base;
    problem job;
    int variant;
    operands data;
    int64_t *indices;
    OrtValue *source, *outputs[2];
    OrtSession *session; /* only while awake: nothing else stops its threads' spinning */
} onnx_runner;

static const OrtApi *api;
static OrtEnv *environment;
static OrtSessionOptions *session_options;

/* It pins its workers by default, but not once it is given their number. It counts CPUs from 1. */
static void pin_workers(int threads, const int *cpus) {
    char *places = NULL;
    size_t length = 0;
    FILE *text = open_memstream(&places, &length);
    if (!text) err(EXIT_FAILURE, "cannot list the CPUs");
    for (int i = 1; i < threads; i++) fprintf(text, "%s%d", i > 1 ? ";" : "", cpus[i] + 1);
    fclose(text);
    onnx_require(
        api->AddSessionConfigEntry(session_options, "session.intra_op_thread_affinities", places));
    free(places);
}

static const char *start(int threads, const int *cpus) {
    static char title[64];
    api = onnx_api();
    onnx_require(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment));
    onnx_require(api->DisableTelemetryEvents(environment));
    onnx_require(api->CreateSessionOptions(&session_options));
    onnx_require(api->SetIntraOpNumThreads(session_options, threads));
    if (threads > 1) pin_workers(threads, cpus);
    snprintf(title, sizeof title, "ONNX Runtime %s", OrtGetApiBase()->GetVersionString());
    return title;
}

static OrtValue *wrap(onnx_shape shape, void *data, size_t bytes) {
    OrtMemoryInfo *memory = NULL;
    OrtValue *value = NULL;
    onnx_require(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    onnx_require(api->CreateTensorWithDataAsOrtValue(memory, data, bytes, shape.dims, shape.rank,
                                                     shape.type, &value));
    api->ReleaseMemoryInfo(memory);
    return value;
}

static OrtValue *wrap_buffer(const buffer *given) {
    return wrap(onnx_shape_of(&given->tensor), given->data, given->bytes);
}

static void wake(runner *base) {
    onnx_runner *self = (onnx_runner *)base;
    OrtModel *model = onnx_model_create(&self->job, self->variant);
    onnx_require(api->GetModelEditorApi()->CreateSessionFromModel(environment, model,
                                                                  session_options, &self->session));
    api->ReleaseModel(model);
}

static void rest(runner *base) { api->ReleaseSession(((onnx_runner *)base)->session); }

static void run(runner *base) {
    static const char *const inputs[] = {ONNX_SOURCE}, *const outputs[] = {ONNX_RESULT,
                                                                           ONNX_INDICES};
    onnx_runner *self = (onnx_runner *)base;
    const OrtValue *source = self->source;
    onnx_require(api->Run(self->session, NULL, inputs, &source, 1, outputs,
                          (size_t)self->data.output_count, self->outputs));
}

static void collect(runner *base) {
    onnx_runner *self = (onnx_runner *)base;
    if (self->indices)
        unflatten_indices(&self->job, self->indices, TP_NCSP, &self->data.outputs[1]);
}

static void destroy(runner *base) {
    onnx_runner *self = (onnx_runner *)base;
    api->ReleaseValue(self->source);
    for (int i = 0; i < self->data.output_count; i++) api->ReleaseValue(self->outputs[i]);
    free(self->indices);
    free(self);
}

static runner *open_job(const problem *job, const operands *data, int variant) {
    OrtModel *model = onnx_model_create(job, variant);
    if (!model) return NULL;
    api->ReleaseModel(model);
    onnx_runner *self = allocate(1, sizeof *self);
    *self = (onnx_runner){{run, collect, destroy, .wake = wake, .rest = rest},
                          *job,
                          variant,
                          *data,
                          .source = wrap_buffer(data->inputs),
                          .outputs = {wrap_buffer(data->outputs)}};
    snprintf(self->base.kernel, sizeof self->base.kernel, "%s", onnx_op_name(job, variant));
    if (job->direction == TRAINING) {
        const size_t count = buffer_elements(data->outputs);
        self->indices = allocate(count, sizeof *self->indices);
        self->outputs[1] = wrap(onnx_indices_shape(job), self->indices, count * sizeof(int64_t));
    }
    return &self->base;
}

const framework framework_module = {start, open_job};
