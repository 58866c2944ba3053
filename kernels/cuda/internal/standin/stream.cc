// Streams and events. Work runs as late as it legally can, so a missing wait gives a wrong result.
// With TADPOLE_STANDIN_STREAMS=eager it runs as early as it can, which shows the opposite mistake.
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "driver.h"

struct CUevent_st {
  CUcontext context;
  CUstream stream;  // where it was last recorded
  std::optional<std::chrono::steady_clock::time_point> time;
};

namespace {

std::set<CUstream> streams;
std::map<CUevent, std::shared_ptr<CUevent_st>> events;  // shared with the work that records them

CUresult check_event(const Call& call, CUevent event) {
  if (call.refused) return call.refused;
  return events.count(event) && event->context == call.context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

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
  for (auto [event, owner] : std::map(events)) {
    if (event->context == context) events.erase(event), count++;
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

EXPORT CUresult cuEventCreate(CUevent* event, unsigned flags) {
  Call call(Call::kContext);
  if (call.failure) return call.failure;
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  auto made = std::make_shared<CUevent_st>(CUevent_st{call.context, nullptr, {}});
  events[*event = made.get()] = made;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuEventRecord(CUevent event, CUstream stream) {
  Call call(Call::kContext);
  if (CUresult failure = call.failure ? call.failure : check_event(call, event)) return failure;
  event->stream = stream, event->time.reset();
  return enqueue(call, stream, {"an event", {}, [kept = events[event]] { kept->time = std::chrono::steady_clock::now(); }});
}

EXPORT CUresult cuEventSynchronize(CUevent event) {
  Call call(Call::kContext);
  if (CUresult failure = check_event(call, event)) return failure;
  if (streams.count(event->stream) && !event->time) drain(event->stream, !call.failure);
  return call.failure;
}

EXPORT CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  Call call(Call::kContext);
  if (call.failure) return call.failure;
  if (check_event(call, start) || check_event(call, end) || !start->stream || !end->stream) return CUDA_ERROR_INVALID_HANDLE;
  if (!start->time || !end->time) return CUDA_ERROR_NOT_READY;
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return CUDA_SUCCESS;
}

EXPORT CUresult cuEventDestroy_v2(CUevent event) {
  Call call(Call::kContext);
  if (CUresult failure = check_event(call, event)) return failure;
  events.erase(event);
  return call.failure;
}
