#pragma once

// Keeps the agent small on a device where it idles for months.
namespace edgejobs::edgecore {

// Call it before any thread starts. By default each thread gets a heap of its own, and keeps it.
void UseOneHeap();

// Gives the heap's free pages back to the system.
void ReleaseFreeMemory();

}  // namespace edgejobs::edgecore
