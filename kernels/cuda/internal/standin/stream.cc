// Streams. Work runs as late as it legally can, so a missing wait always gives a wrong result.
// With TADPOLE_STANDIN_STREAMS=eager it runs as early as it can, which shows the opposite mistake.
#include <set>

#include "driver.h"

namespace {

std::set<CUstream> streams;

CUresult check_stream(const Call& call, CUstream stream) {
  if (call.refused) return call.refused;
  if (!stream) die("work was put on the default stream, which waits for other code's");
  return streams.count(stream) && stream->context == call.context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

// drain empties a stream. After a failure the work is lost, as it may be on a GPU.
void drain(CUstream stream, bool run) {
  for (const Work& work : stream->queue) {
    if (run) run_guarded(work);
    for (Allocation* a : work.memory) a->uses--;
  }
  stream->queue.clear();
}

void destroy(CUstream stream) {
  drain(stream, false);
  streams.erase(stream);
  delete stream;
}

}  // namespace

CUresult enqueue(const Call& call, CUstream stream, Work work) {
  if (CUresult failure = check_stream(call, stream)) return failure;
  for (Allocation* a : work.memory) {
    if (a->context != call.context) die("%s was given another device's memory", work.name.c_str());
    a->uses++;
  }
  stream->queue.push_back(std::move(work));
  if (setting_is("STREAMS", "eager")) drain(stream, true);
  return CUDA_SUCCESS;
}

int drop_streams(CUcontext context) {
  int count = 0;
  for (CUstream stream : std::set(streams)) {
    if (stream->context == context) destroy(stream), count++;
  }
  return count;
}

EXPORT CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  Call call(Call::kContext);
  if (call.failure) return call.failure;
  if (flags != CU_STREAM_NON_BLOCKING) die("a stream was made that waits for the default stream");
  streams.insert(*stream = new CUstream_st{call.context, {}});
  return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamSynchronize(CUstream stream) {
  Call call(Call::kContext);
  if (CUresult failure = check_stream(call, stream)) return failure;
  drain(stream, !call.failure);
  return call.failure;
}

EXPORT CUresult cuStreamDestroy_v2(CUstream stream) {
  Call call(Call::kContext);
  if (CUresult failure = check_stream(call, stream)) return failure;
  if (!stream->queue.empty()) die("a stream was destroyed with %s still queued", stream->queue.front().name.c_str());
  destroy(stream);
  return call.failure;
}
