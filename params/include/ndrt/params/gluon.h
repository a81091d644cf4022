#pragma once

#include <ndrt/params/gluon/block.h>
#include <ndrt/params/gluon/loss.h>
#include <ndrt/params/gluon/nn.h>
#include <ndrt/params/gluon/rnn.h>
