#pragma once

#include "call.h"

/* Answers with the node's present attributes. */
int attributes_answer(struct call *call);
