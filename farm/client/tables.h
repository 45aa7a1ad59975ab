#ifndef KILN_FARM_CLIENT_TABLES_H_
#define KILN_FARM_CLIENT_TABLES_H_

#include <string>

#include "farm/protocol/lab.pb.h"

// A lab's status, for a terminal.
namespace kiln::farm {

// "idle", "busy", "offline" or "quarantined".
std::string BoardState(const BoardStatus& board);

// A row for each board, with the most telling of its readings.
std::string BoardTable(const LabStatus& status);

// Every fact and sensor.
std::string BoardDetails(const BoardStatus& board);

// A row for each job, and then what has gone wrong with any.
std::string JobTable(const LabStatus& status);

std::string ScheduleTable(const LabStatus& status);

}  // namespace kiln::farm

#endif  // KILN_FARM_CLIENT_TABLES_H_
