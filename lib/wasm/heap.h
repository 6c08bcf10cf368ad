/*
 * Rewrites a module to report a sample of its allocations. The allocator's entry points are found
 * by name, and the module's memory is left alone. It then imports these from "bprof", with
 * addresses and sizes as f64 (bindings/js/src/heap.js is the other side):
 *
 *   allocated(slot, address, size) -> f64   A block used up the bytes that were to pass unsampled,
 *                                           at first 0; it takes its size plus one. Returns how
 *                                           many are to pass next.
 *   freed(slot, address)                    A block is gone that may have been sampled.
 *   is_watched(slot) -> externref           Asked after either. Null: no sampled block has this
 *                                           hash of its address, so such frees need no call.
 *
 * No flag says "inside the allocator", since a trap or a throw would leave it set. Instead the host
 * drops a sample whose stack has a second frame called WASM_HEAP_FRAME. Sampling has no memory, so
 * that does not bias the others.
 */
#pragma once

#include "wasm/module.h"

#define WASM_HEAP_FRAME "[heap sampling]"

typedef VEC(struct error *) doubt_vec;

/*
 * Fails if no allocator is found. `doubts` gets the reasons why the figures may fall short, which
 * the caller then owns. All messages call the module "it".
 */
MUST_CHECK struct error *wasm_watch_heap(struct wasm_module *module, doubt_vec *doubts);
