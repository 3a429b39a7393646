#pragma once

// These do nothing with a C library other than glibc, which needs neither.
namespace edgejobs {

// By default each thread gets a heap of its own, which keeps its own peak. Call it before any thread starts.
void UseOneHeap();

// Gives the memory that is free back to the system.
void ReleaseFreeMemory();

}  // namespace edgejobs
