// Takes the place of event_log.cpp in a build without protobuf.

#include "cli/train/event_log.hpp"
#include "host/environment.hpp"

namespace croton::cli {

EventLog::EventLog(const std::string& /*folder*/, std::int64_t /*first_step*/) {
  runtime::warn_once("there will be no log for TensorBoard: it needs a build with -Donnx=enabled");
}

void EventLog::add(const std::string& /*tag*/, std::int64_t /*step*/, double /*value*/) const {}

}  // namespace croton::cli
