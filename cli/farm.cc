#include <unistd.h>

#include <csignal>
#include <iostream>
#include <memory>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cli/subcommands.h"
#include "farm/client/tables.h"
#include "workflow/farm_boards.h"
#include "workflow/farm_jobs.h"
#include "workflow/farm_setup.h"

namespace kiln::cli {
namespace {

Summary Summarize(const FarmInitRequest& /*request*/,
                  const FarmInitResult& result) {
  return {result.message +
          "\nList your boards there, then run `kiln farm serve`."};
}

Summary Summarize(const FarmInstallRequest& /*request*/,
                  const FarmInstallResult& result) {
  return {result.installer_output};
}

Summary Summarize(const FarmLayersRequest& request,
                  const FarmLayersResult& result) {
  return {absl::StrCat("To compare them: kiln layers ", request.model.string(),
                       " --board ", result.output_directory.string())};
}

template <typename Request>
Summary SummarizeJobs(const Request& /*request*/,
                      const FarmJobsResult& result) {
  return {farm::JobTable(result.status)};
}

std::string FormatBoards(const FarmBoardsRequest& request,
                         const FarmBoardsResult& result) {
  if (const auto& addresses = result.usb_addresses) {
    return addresses->empty() ? "No board is on USB."
                              : absl::StrJoin(*addresses, "\n");
  }
  return request.board_name.empty()
             ? farm::BoardTable(result.status)
             : farm::BoardDetails(result.status.boards(0));
}

absl::StatusOr<ExitStatus> ShowBoards(const FarmBoardsRequest& request,
                                      bool watch, bool json) {
  watch = watch && !request.usb;
  KILN_RETURN_IF_ERROR(
      WatchFarmBoards(request, [&](const FarmBoardsResult& result) {
        if (watch && isatty(STDOUT_FILENO)) std::cout << "\033[H\033[J";
        PrintToStdout(json ? ToJson(result) : FormatBoards(request, result));
        if (watch) absl::SleepFor(absl::Seconds(2));
        return watch;
      }));
  return ExitStatus::kDone;
}

absl::StatusOr<ExitStatus> ServeUntilKilled(const FarmServeRequest& request,
                                            bool json) {
  signal(SIGPIPE, SIG_IGN);
  KILN_ASSIGN_OR_RETURN(const FarmServeResult result,
                        StartFarmServer(request, MakeConsoleCallbacks()));
  PrintToStdout(json ? ToJson(result)
                     : absl::StrCat("Serving --farm ", result.address,
                                    ", and pages at ", result.pages_url));
  // All state is in the database, so any signal may end it at any time.
  while (true) pause();
}

}  // namespace

Command MakeFarmInit() { return MakeCommand(InitializeFarm, Summarize); }

Command MakeFarmInstall() { return MakeCommand(InstallFarmAgent, Summarize); }

Command MakeFarmLayers() { return MakeCommand(FetchFarmLayers, Summarize); }

Command MakeFarmStatus() { return MakeCommand(GetFarmJobs, SummarizeJobs); }

Command MakeFarmCancel() { return MakeCommand(CancelFarmJob, SummarizeJobs); }

Command MakeFarmRemove() { return MakeCommand(RemoveFarmJob, SummarizeJobs); }

Command MakeFarmServe() {
  const auto request = std::make_shared<FarmServeRequest>();
  Command command = {
      .run = [=](bool json) { return ServeUntilKilled(*request, json); }};
  DeclareParameters(*request, command.parameters);
  return command;
}

Command MakeFarmBoards() {
  const auto request = std::make_shared<FarmBoardsRequest>();
  const auto watch = std::make_shared<bool>();
  Command command = {
      .run = [=](bool json) { return ShowBoards(*request, *watch, json); }};
  DeclareParameters(*request, command.parameters);
  command.parameters.Add("--watch", watch.get(),
                         "Show them again every two seconds");
  return command;
}

}  // namespace kiln::cli
