/** mxcore: train and serve neural networks. This header includes the whole C interface; link with -lcore.
 *
 *  These rules hold everywhere, unless a function says otherwise.
 *
 *  Errors.   A function returns CORE_OK or the kind of fault, and core_last_error() then says what went wrong.
 *            A refused call changes nothing, and sets the handles that it would have returned to NULL.
 *  Handles.  A handle that comes back through a pointer argument is yours: release it with its one _free function,
 *            which accepts NULL. Arguments are borrowed for the call alone. An object keeps alive what it needs of
 *            the objects that it was made from, so handles may be freed in any order, on any thread.
 *  Text.     Strings are UTF-8. One that comes back as `const char*` belongs to the handle that gave it, and lasts
 *            as long as that does.
 *  Options.  `options` is NULL, or keys and values in turn with NULL at the end:
 *                const char* options[] = {"kernel", "(3, 3)", "num_filter", "32", NULL};
 *            An unknown key is an error. core_describe() lists the keys with their types and defaults.
 *  Devices.  A device is named "cpu", "cpu:1", "gpu:0" and so on. NULL means "cpu".
 *  Threads.  Each type says what threads may do with it. Different handles never get in each other's way, except
 *            through the elements of tensors that they share.
 */
#ifndef MXCORE_MXCORE_H
#define MXCORE_MXCORE_H

#include "mxcore/common.h"
#include "mxcore/data.h"
#include "mxcore/executor.h"
#include "mxcore/gpu.h"
#include "mxcore/image.h"
#include "mxcore/kvstore.h"
#include "mxcore/model.h"
#include "mxcore/optimize.h"
#include "mxcore/parallel.h"
#include "mxcore/profiler.h"
#include "mxcore/records.h"
#include "mxcore/sparse.h"
#include "mxcore/symbol.h"
#include "mxcore/tensor.h"
#include "mxcore/train.h"

#endif
