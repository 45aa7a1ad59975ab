#ifndef KILN_CLI_SUBCOMMANDS_H_
#define KILN_CLI_SUBCOMMANDS_H_

#include "cli/command.h"

namespace kiln::cli {

Command MakeCheck();
Command MakeCompile();
Command MakePack();
Command MakeRun();
Command MakeEval();
Command MakeVerify();
Command MakeCompare();
Command MakeLayers();
Command MakeBench();
Command MakePerf();
Command MakeInspect();
Command MakeExport();
Command MakePrune();
Command MakeQualify();
Command MakeReport();

Command MakeFarmInit();
Command MakeFarmInstall();
Command MakeFarmServe();
Command MakeFarmBoards();
Command MakeFarmLayers();
Command MakeFarmSubmit();
Command MakeFarmStatus();
Command MakeFarmFetch();
Command MakeFarmCancel();
Command MakeFarmRemove();
Command MakeFarmSchedule();

}  // namespace kiln::cli

#endif  // KILN_CLI_SUBCOMMANDS_H_
