#include <ndrt/decoding/language_model.h>
