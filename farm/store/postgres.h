#ifndef KILN_FARM_STORE_POSTGRES_H_
#define KILN_FARM_STORE_POSTGRES_H_

#include <memory>
#include <string>

#include "farm/store/database.h"

namespace kiln::farm {

// `uri` is as libpq takes it. It connects on first use, and again after losing
// the server. Errors are Aborted.
std::shared_ptr<Database> OpenPostgres(std::string uri);

}  // namespace kiln::farm

#endif  // KILN_FARM_STORE_POSTGRES_H_
