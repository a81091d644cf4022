#pragma once

#include <ndrt/decoding/language_model.h>

struct ndrt_language_model {
  ndrt::LanguageModel model;
};
