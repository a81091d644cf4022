#include <iostream>

#include "cli/src/commands.h"
#include "cli/src/progress_bar.h"
#include "params/internal/text.h"

namespace ndrt::cli {

void convert(const ConvertRequest& request, const FileLimits& limits) {
  detail::OpenFile file(request.in, limits);
  const detail::Converted result =
      convert_file(file, request.out, request.conversion, ProgressBar("converting").callback());
  for (const std::string& warning : result.warnings) std::cerr << "ndrt: warning: " << warning << '\n';
  if (request.out == detail::kStandardStream) return;
  std::cout << "wrote " << detail::counted(result.arrays, "array") << " to " << detail::printable(request.out)
            << " (" << to_string(result.format) << ")\n";
}

}  // namespace ndrt::cli
