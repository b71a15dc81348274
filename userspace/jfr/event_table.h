/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one table of event types. The C structs, each chunk's metadata, the settings, the shipped
 * .jfc files and docs/events.md are all made from it, so it is included once for each and has no
 * guard.
 *
 *   EVENT(ID, struct name, JFR name, label, description, settings, fields)
 *   SETTING(KEY, value in default.jfc, value in profile.jfc)
 *   FIELD(KIND, struct member, JFR name, label, description)
 *
 * An event without settings is always written, with its stack.
 * Every event begins with startTime (member "time"), which is not listed. A type's id is its
 * position, and a repository may hold chunks of several releases: add new events at the end.
 * The JDK takes "duration" by position, so it comes first. async-profiler's converter takes all
 * of ExecutionSample, CPUTimeSample and ObjectAllocationSample by position: add nothing to them.
 */
/* clang-format off */
#define ALWAYS SETTING(ENABLED, "true", "true")
#define IN_PROFILE SETTING(ENABLED, "false", "true")
#define WITH_STACK SETTING(STACK_TRACE, "true", "true")
#define EVERY_SECOND ALWAYS SETTING(PERIOD, "1 s", "1 s")
#define EVERY_CHUNK ALWAYS SETTING(PERIOD, "beginChunk", "beginChunk")
#define EVENT_THREAD FIELD(THREAD, thread, "eventThread", "Event Thread", "")
#define EVENT_STACK FIELD(STACK, stack, "stackTrace", "Stack Trace", "")
#define EVENT_DURATION FIELD(DURATION, duration, "duration", "Duration", "")
#define PROCESS_ID FIELD(LONG, pid, "pid", "Process Id", "")
#define PROCESS_NAME FIELD(STRING, name, "name", "Process Name", "")
#define MERGED_COUNT FIELD(COUNT, merged_count, "mergedCount", "Merged Events", \
			   "How many more events like it this one stands for, in a flood")
#define MERGED_DURATION FIELD(DURATION, merged_duration, "mergedDuration", "Merged Duration", \
			      "Their durations together")
#define FAULT_FIELDS \
	FIELD(INT, code, "code", "Signal Code", "si_code: above 0 if the kernel raised it") \
	FIELD(BOOL, has_address, "hasFaultAddress", "Has Fault Address", "") \
	FIELD(ADDRESS, address, "faultAddress", "Fault Address", "si_addr")
#define WAIT_FIELDS \
	FIELD(STRING, kind, "kind", "Kind", "What it waited for, such as lock, I/O or sleep") \
	FIELD(ADDRESS, lock, "lock", "Lock", "The address of its futex, or 0") \
	FIELD(THREAD, holder, "holder", "Holder", "The thread that held the lock, if known") \
	FIELD(BOOL, signalled, "signalled", "Signalled", "It ended with a signal") \
	FIELD(DURATION, merged_span, "mergedSpan", "Merged Span", \
	      "Over how long the waits that it stands for lie; 0 for its own duration") \
	FIELD(DURATION, merged_lag, "mergedLag", "Merged Lag", \
	      "How long before its own end they end") \
	FIELD(BOOL, remainder, "remainder", "Remainder", \
	      "No wait of its own, but the rest of its thread's sampled waits, " \
	      "described as the last that was written if that was a sample or about as long")
#define STANDARD_ERROR FIELD(BYTES, error, "standardError", "Standard Error", \
			     "Of the estimate. The squares of these add up")
#define PERIODIC_REPORT FIELD(BOOL, periodic, "periodic", "Periodic Report", \
			      "The report is neither a dump's nor the last")

EVENT(EXECUTION_SAMPLE, execution_sample, "jdk.ExecutionSample", "Method Profiling Sample",
      "One period of a thread's CPU time. A late sample is written once for each period.",
      ALWAYS SETTING(PERIOD, "10 ms", "10 ms") WITH_STACK,
      FIELD(THREAD, thread, "sampledThread", "Thread", "")
      EVENT_STACK
      FIELD(THREAD_STATE, state, "state", "Thread State", "Always STATE_DEFAULT"))

EVENT(CPU_TIME_SAMPLE, cpu_time_sample, "jdk.CPUTimeSample", "CPU Time Method Sample",
      "A weighted sample of a thread's CPU time. When enabled, it replaces jdk.ExecutionSample.",
      SETTING(ENABLED, "false", "false") SETTING(THROTTLE, "10 ms", "10 ms") WITH_STACK,
      EVENT_STACK
      EVENT_THREAD
      FIELD(BOOL, failed, "failed", "Failed", "No stack could be taken")
      FIELD(DURATION, period, "samplingPeriod", "CPU Time Sampling Period",
	    "The CPU time that the sample stands for")
      FIELD(BOOL, biased, "biased", "Biased", "Always false"))

EVENT(CPU_TIME_SAMPLES_LOST, cpu_time_samples_lost, "jdk.CPUTimeSamplesLost",
      "CPU Time Method Samples Lost", "CPU samples that were taken but found no room in a ring.",
      ALWAYS,
      FIELD(INT, count, "lostSamples", "Lost Samples", "")
      EVENT_THREAD)

EVENT(ALLOCATION_SAMPLE, allocation_sample, "jdk.ObjectAllocationSample",
      "Object Allocation Sample", "A sampled heap allocation.",
      IN_PROFILE SETTING(THROTTLE, "off", "300/s") SETTING(INTERVAL, "512 KiB", "512 KiB")
      WITH_STACK,
      EVENT_THREAD
      EVENT_STACK
      FIELD(CLASS, object_class, "objectClass", "Object Class", "The kind of allocation")
      FIELD(BYTES, weight, "weight", "Sample Weight", "The bytes that the sample stands for"))

EVENT(OLD_OBJECT_SAMPLE, old_object_sample, "jdk.OldObjectSample", "Old Object Sample",
      "A block that was never freed. The blocks shown are spread evenly over the run.",
      IN_PROFILE SETTING(QUEUE_SIZE, "256", "256") WITH_STACK,
      EVENT_DURATION
      EVENT_THREAD
      EVENT_STACK
      FIELD(TIME, allocation_time, "allocationTime", "Allocation Time", "")
      FIELD(BYTES, size, "objectSize", "Object Size", "")
      FIELD(DURATION, age, "objectAge", "Object Age", "")
      FIELD(BYTES, heap_usage, "lastKnownHeapUsage", "Last Known Heap Usage",
	    "Estimated live bytes when the block was allocated")
      FIELD(OLD_OBJECT, object, "object", "Object", "The block's address and kind")
      FIELD(NO_INT, array_elements, "arrayElements", "Array Elements", "Never available")
      FIELD(NO_ROOT, root, "root", "GC Root", "Never available"))

EVENT(LIVE_ALLOCATION, live_allocation, "jfrprof.LiveAllocation", "Live Allocation",
      "Bytes not yet freed, by stack. The events of one report share one start time.",
      IN_PROFILE WITH_STACK,
      EVENT_THREAD
      EVENT_STACK
      FIELD(BYTES, weight, "weight", "Live Bytes", "Estimated from the samples")
      FIELD(COUNT, blocks, "blocks", "Live Blocks", "Estimated from the samples")
      FIELD(TIME, allocation_time, "allocationTime", "Oldest Allocation", "")
      FIELD(BOOL, exited, "processExited", "Process Exited",
	    "The process ended with these bytes still allocated")
      STANDARD_ERROR)

EVENT(LIVE_HEAP, live_heap, "jfrprof.LiveHeap", "Live Heap",
      "All bytes not yet freed. Written only while leaks are tracked.",
      EVERY_SECOND,
      FIELD(BYTES, bytes, "bytes", "Live Bytes", "Estimated from the samples")
      FIELD(BYTES, exited_bytes, "exitedBytes", "Left at Exit",
	    "The part that belonged to processes which have ended")
      FIELD(BOOL, incomplete, "incomplete", "Incomplete",
	    "Records were lost, so the leak figures may be too low")
      FIELD(BOOL, report, "report", "Leak Report",
	    "Marks a leak report with this start time, even an empty one")
      PERIODIC_REPORT)

EVENT(LATENCY, latency, "jfrprof.Latency", "Latency Scope",
      "The wall time of a JFRPROF_SCOPE in the program.",
      ALWAYS SETTING(THRESHOLD, "0 ns", "0 ns") SETTING(THROTTLE, "20000/s", "20000/s")
      WITH_STACK,
      EVENT_DURATION
      EVENT_THREAD
      EVENT_STACK
      FIELD(STRING, name, "name", "Name", "")
      MERGED_COUNT
      MERGED_DURATION)

EVENT(STALL, stall, "jfrprof.Stall", "Stall", "A long stretch that a thread spent off the CPU.",
      IN_PROFILE SETTING(THRESHOLD, "20 ms", "20 ms") SETTING(THROTTLE, "200/s", "200/s")
      WITH_STACK,
      EVENT_DURATION
      EVENT_THREAD
      EVENT_STACK
      FIELD(STRING, state, "state", "State", "What the thread was waiting for")
      FIELD(DURATION, runnable, "runnableTime", "Runnable Time",
	    "The part spent waiting for a CPU")
      FIELD(THREAD, waker, "waker", "Waker", "The thread that woke it, where there is one")
      FIELD(BOOL, ongoing, "ongoing", "Ongoing", "Still waiting at a dump or at the end")
      MERGED_COUNT
      MERGED_DURATION
      WAIT_FIELDS)

EVENT(STACK_QUALITY, stack_quality, "jfrprof.StackQuality", "Stack Quality",
      "How the stack walks ended since the last such event.",
      ALWAYS,
      FIELD(STRING, reason, "reason", "Reason", "complete, no user stack, or why they were cut")
      FIELD(COUNT, count, "count", "Stacks", ""))

EVENT(EVENTS_LOST, events_lost, "jfrprof.EventsLost", "Events Lost",
      "Events dropped since the last such event, other than those in jdk.CPUTimeSamplesLost.",
      ALWAYS,
      FIELD(STRING, event, "event", "Event", "The type of the events")
      FIELD(STRING, reason, "reason", "Reason", "")
      FIELD(COUNT, count, "count", "Count", ""))

EVENT(PERIOD_CHANGE, period_change, "jfrprof.PeriodChange", "Period Change",
      "The CPU sampling period changed. Weights allow for it.",
      ALWAYS,
      FIELD(DURATION, period, "period", "Period", "")
      FIELD(DURATION, previous_period, "previousPeriod", "Previous Period", "")
      FIELD(STRING, reason, "reason", "Reason", "")
      FIELD(PERCENT, overhead, "overhead", "Overhead", "The measured cost of recording"))

EVENT(PROCESS_EXIT, process_exit, "jfrprof.ProcessExit", "Process Exit", "A target ended.",
      ALWAYS,
      EVENT_THREAD
      PROCESS_ID
      PROCESS_NAME
      FIELD(INT, status, "status", "Exit Status", "0 if a signal ended it; -1 if the source never learnt how it ended")
      FIELD(INT, signal, "signal", "Signal", "The signal that ended it, or 0")
      FIELD(BOOL, oom_killed, "oomKilled", "Killed for Lack of Memory", "")
      MERGED_COUNT
      FIELD(BOOL, failed, "failed", "Failed", "It ended in a way that the exit trigger fires on"))

EVENT(FATAL_SIGNAL, fatal_signal, "jfrprof.FatalSignal", "Fatal Signal",
      "The thread that took the signal which ended its process.",
      ALWAYS WITH_STACK,
      EVENT_THREAD
      EVENT_STACK
      FIELD(INT, signal, "signal", "Signal", "")
      FIELD(STRING, name, "name", "Signal Name", "")
      MERGED_COUNT
      FAULT_FIELDS)

EVENT(MODULE, module_info, "jfrprof.Module", "Module",
      "A program or library that this chunk's stacks pass through.",
      ALWAYS,
      FIELD(MODULE, module, "module", "Module", "The class of its frames")
      FIELD(STRING, path, "path", "Path", "")
      FIELD(STRING, build_id, "buildId", "Build Id", "In hexadecimal")
      FIELD(ADDRESS, code_address, "codeAddress", "Code Address",
	    "Of its first executable segment, as linked")
      FIELD(LONG, code_offset, "codeOffset", "Code Offset", "Of that segment in the file")
      FIELD(BYTES, code_size, "codeSize", "Code Size", "Of that segment; 0 if unknown"))

EVENT(RECORDING_INFO, recording_info, "jfrprof.RecordingInfo", "Recording Information",
      "Where the recording came from. Written in every chunk.",
      ALWAYS,
      FIELD(STRING, host, "host", "Host", "")
      FIELD(STRING, kernel, "kernel", "Kernel", "")
      FIELD(STRING, command_line, "commandLine", "Command Line", "The recorder's own")
      FIELD(STRING, target, "target", "Target", "The command, pids or cgroup recorded")
      FIELD(STRING, version, "version", "jfrprof Version", "")
      FIELD(STRING, source, "source", "Source", "module, or perf for perf events"))

EVENT(WARNING, warning, "jfrprof.Warning", "Warning",
      "Something that the recorder reported and survived.",
      ALWAYS,
      FIELD(STRING, message, "message", "Message", ""))

EVENT(ACTIVE_RECORDING, active_recording, "jdk.ActiveRecording", "Flight Recording",
      "The recording's name and limits. Written in every chunk.",
      ALWAYS,
      FIELD(LONG, id, "id", "Id", "")
      FIELD(STRING, name, "name", "Name", "")
      FIELD(STRING, destination, "destination", "Destination", "")
      FIELD(BOOL, disk, "disk", "To Disk", "")
      FIELD(LIMIT, max_age, "maxAge", "Max Age", "")
      FIELD(LIMIT, flush_interval, "flushInterval", "Flush Interval", "")
      FIELD(BYTES, max_size, "maxSize", "Max Size", "")
      FIELD(DATE, start, "recordingStart", "Start Time", "")
      FIELD(LIMIT, duration, "recordingDuration", "Recording Duration", ""))

EVENT(ACTIVE_SETTING, active_setting, "jdk.ActiveSetting", "Recording Setting",
      "A setting in effect. Written in every chunk.",
      ALWAYS,
      FIELD(LONG, id, "id", "Event Id", "The type id of the event that it applies to")
      FIELD(STRING, name, "name", "Setting Name", "")
      FIELD(STRING, value, "value", "Setting Value", ""))

EVENT(DUMP_REASON, dump_reason, "jdk.DumpReason", "Recording Reason", "Why a dump was made.",
      ALWAYS,
      FIELD(STRING, reason, "reason", "Reason", "")
      FIELD(INT, recording_id, "recordingId", "Recording Id", ""))

EVENT(SHUTDOWN, shutdown, "jdk.Shutdown", "Shutdown", "Why the recording ended.",
      ALWAYS WITH_STACK,
      EVENT_THREAD
      EVENT_STACK
      FIELD(STRING, reason, "reason", "Reason", ""))

EVENT(CPU_LOAD, cpu_load, "jdk.CPULoad", "CPU Load",
      "CPU use since the last such event, as a share of all CPUs.",
      EVERY_SECOND,
      FIELD(PERCENT, user, "jvmUser", "Targets User", "All targets, in user mode")
      FIELD(PERCENT, system, "jvmSystem", "Targets System", "All targets, in the kernel")
      FIELD(PERCENT, machine, "machineTotal", "Machine Total", ""))

EVENT(THREAD_CPU_LOAD, thread_cpu_load, "jdk.ThreadCPULoad", "Thread CPU Load",
      "A busy thread's CPU use, as a share of all CPUs.",
      EVERY_SECOND,
      EVENT_THREAD
      FIELD(PERCENT, user, "user", "User Mode CPU Load", "")
      FIELD(PERCENT, system, "system", "System Mode CPU Load", ""))

EVENT(RESIDENT_SET_SIZE, resident_set_size, "jdk.ResidentSetSize", "Resident Set Size",
      "The resident memory of all targets together.",
      EVERY_SECOND,
      FIELD(BYTES, size, "size", "Resident Set Size", "")
      FIELD(BYTES, peak, "peak", "Resident Set Size Peak Value", "The largest size recorded"))

EVENT(PROCESS_LOAD, process_load, "jfrprof.ProcessLoad", "Process Load",
      "A busy target's CPU use, as a share of all CPUs, and its resident memory.",
      EVERY_SECOND,
      PROCESS_ID
      PROCESS_NAME
      FIELD(PERCENT, user, "user", "User Mode CPU Load", "")
      FIELD(PERCENT, system, "system", "System Mode CPU Load", "")
      FIELD(BYTES, resident, "residentSize", "Resident Set Size", ""))

EVENT(NATIVE_MEMORY, native_memory, "jdk.NativeMemoryUsage", "Native Memory Usage Per Type",
      "The profiler's own memory, in the recorder and in the kernel, by category.",
      EVERY_SECOND,
      FIELD(STRING, type, "type", "Memory Type", "")
      FIELD(BYTES, reserved, "reserved", "Reserved Memory", "")
      FIELD(BYTES, committed, "committed", "Committed Memory", "")
      FIELD(BYTES, peak, "peak", "Peak Memory", ""))

EVENT(NATIVE_MEMORY_TOTAL, native_memory_total, "jdk.NativeMemoryUsageTotal",
      "Total Native Memory Usage", "The profiler's own memory in all categories.",
      EVERY_SECOND,
      FIELD(BYTES, reserved, "reserved", "Reserved Memory", "")
      FIELD(BYTES, committed, "committed", "Committed Memory", "")
      FIELD(BYTES, peak, "peak", "Peak Memory", ""))

EVENT(OS_INFORMATION, os_information, "jdk.OSInformation", "OS Information",
      "The kernel and the machine, as uname gives them.",
      EVERY_CHUNK,
      FIELD(STRING, version, "osVersion", "OS Version", ""))

EVENT(CPU_INFORMATION, cpu_information, "jdk.CPUInformation", "CPU Information",
      "The machine's processors.",
      EVERY_CHUNK,
      FIELD(STRING, cpu, "cpu", "Type", "")
      FIELD(STRING, description, "description", "Description", "")
      FIELD(INT, sockets, "sockets", "Sockets", "")
      FIELD(INT, cores, "cores", "Cores", "")
      FIELD(INT, threads, "hwThreads", "Hardware Threads", ""))

EVENT(PHYSICAL_MEMORY, physical_memory, "jdk.PhysicalMemory", "Physical Memory",
      "The machine's memory.",
      EVERY_CHUNK,
      FIELD(BYTES, total, "totalSize", "Total Size", "")
      FIELD(BYTES, used, "usedSize", "Used Size", ""))

EVENT(VIRTUALIZATION, virtualization, "jdk.VirtualizationInformation",
      "Virtualization Information",
      "Never written. Declared because jfr view system-information fails without it.",
      EVERY_CHUNK,
      FIELD(STRING, name, "name", "Name", ""))

EVENT(BACKLOG, backlog, "jfrprof.Backlog", "Backlog",
      "Records that the recorder still holds, and that would be lost if it died now. "
      "Written at each flush while there are any, and once when they are gone.",
      ALWAYS,
      FIELD(COUNT, records, "records", "Records", "Waiting for a file's tables or names"))

EVENT(UNMEASURED_HEAP, unmeasured_heap, "jfrprof.UnmeasuredHeap", "Unmeasured Heap",
      "A target whose allocations and leaks are not measured. It stands for all of its name and "
      "reason, and is repeated in every later chunk. One with no name stands for those past 64.",
      ALWAYS,
      PROCESS_ID
      PROCESS_NAME
      FIELD(STRING, reason, "reason", "Reason", ""))

EVENT(LABEL, label, "jfrprof.Label", "Label", "One --label of the recording. Written in every chunk.",
      ALWAYS,
      FIELD(STRING, key, "key", "Key", "")
      FIELD(STRING, value, "value", "Value", ""))

EVENT(SHORT_WAIT, short_wait, "jfrprof.ShortWait", "Short Wait",
      "A sample of the waits under the stall threshold. Written only while stalls are.",
      ALWAYS SETTING(THROTTLE, "100/s", "100/s") WITH_STACK,
      EVENT_DURATION
      EVENT_THREAD
      EVENT_STACK
      FIELD(DURATION, weight, "weight", "Weight", "The waiting time that the sample stands for")
      FIELD(DURATION, runnable, "runnableTime", "Runnable Time",
	    "The part of its duration spent waiting for a CPU")
      FIELD(THREAD, waker, "waker", "Waker", "The thread that woke it, where there is one")
      WAIT_FIELDS)

EVENT(WAKEUP, wakeup, "jfrprof.Wakeup", "Wakeup",
      "Where a target was as it ended a stall: the one that has it as its waker, and that became "
      "runnable at this start time.",
      ALWAYS WITH_STACK,
      EVENT_THREAD
      EVENT_STACK)

EVENT(PROCESS_TITLE, process_title, "jfrprof.ProcessTitle", "Process Title",
      "The title that the thread's process has given itself. Written with its waits, in each "
      "chunk and when it changes.",
      ALWAYS,
      EVENT_THREAD
      FIELD(STRING, title, "title", "Title", ""))

EVENT(UNSEEN_FREE, unseen_free, "jfrprof.UnseenFree", "Unseen Free",
      "A stack whose blocks are freed in a way that cannot be seen, so that its live bytes are "
      "unknown. It is part of the leak report with its start time, in place of those blocks.",
      ALWAYS WITH_STACK,
      EVENT_THREAD
      EVENT_STACK
      FIELD(COUNT, count, "count", "Unseen Frees", "Those that were proved"))

EVENT(RESIDENT_PAGES, resident_pages, "jfrprof.ResidentPages", "Resident Pages",
      "Memory that is still resident, by the stack that touched it first. The events of one "
      "report share one start time.",
      IN_PROFILE SETTING(INTERVAL, "1 MiB", "1 MiB") WITH_STACK,
      EVENT_THREAD
      EVENT_STACK
      FIELD(STRING, kind, "kind", "Kind", "anonymous, file or shared")
      FIELD(BYTES, weight, "weight", "Resident Bytes", "Estimated from the samples")
      STANDARD_ERROR
      FIELD(COUNT, samples, "samples", "Samples", "")
      FIELD(TIME, touch_time, "touchTime", "Oldest Touch", "")
      FIELD(STRING, ending, "ending", "Ending", "As in jfrprof.ProcessMemory"))

EVENT(RESIDENT_MEMORY, resident_memory, "jfrprof.ResidentMemory", "Resident Memory",
      "The resident memory of the running targets. Written only while page faults are sampled.",
      EVERY_SECOND,
      FIELD(BYTES, anonymous, "anonymous", "Anonymous", "")
      FIELD(BYTES, file, "file", "File", "")
      FIELD(BYTES, shared, "shared", "Shared", "Of tmpfs, or shared anonymous memory")
      FIELD(BYTES, sampled, "sampled", "Sampled", "The part whose first touch was seen, estimated")
      FIELD(BOOL, incomplete, "incomplete", "Incomplete",
	    "Page faults were lost, so the estimates may be too low")
      FIELD(BOOL, report, "report", "Report",
	    "Marks a report of resident pages with this start time, even an empty one")
      PERIODIC_REPORT)

EVENT(PROCESS_MEMORY, process_memory, "jfrprof.ProcessMemory", "Process Memory",
      "A process's resident memory, as the kernel counts it. It is part of the report of leaks or "
      "of resident pages with its start time.",
      ALWAYS,
      PROCESS_ID
      PROCESS_NAME
      FIELD(STRING, ending, "ending", "Ending", "exited or out of memory; empty while it runs")
      FIELD(TIME, seen_time, "seenTime", "Last Seen", "When the figures were read")
      FIELD(BYTES, anonymous, "anonymous", "Anonymous", "")
      FIELD(BYTES, file, "file", "File", "")
      FIELD(BYTES, shared, "shared", "Shared", "")
      FIELD(BYTES, anonymous_at_start, "anonymousAtStart", "Anonymous at the Start",
	    "Of the recording, or of the process if that was later")
      FIELD(BYTES, file_at_start, "fileAtStart", "File at the Start", "")
      FIELD(BYTES, shared_at_start, "sharedAtStart", "Shared at the Start", "")
      FIELD(STRING, unmeasured, "heapUnmeasured", "Heap Not Measured",
	    "Why its allocations are not seen; empty if they are")
      FIELD(BYTES, live_bytes, "liveBytes", "Live Bytes",
	    "The most that its live blocks have come to since it was last seen, estimated"))

EVENT(FUNCTION, function_info, "jfrprof.Function", "Function",
      "Where a function of this chunk's stacks is. A frame's bytecode index counts from its address. "
      "Turned off, frames have no offsets.",
      ALWAYS,
      FIELD(METHOD, method, "method", "Method", "")
      FIELD(ADDRESS, address, "address", "Address", "In its module, as linked; 0 if inlined")
      FIELD(STRING, source_file, "sourceFile", "Source File", "Of its frames' lines, if they have any")
      FIELD(INT, start_line, "startLine", "Start Line", "0 if unknown"))

EVENT(LEAF_OFFSETS, leaf_offsets, "jfrprof.LeafOffsets", "Leaf Offsets",
      "The bytecode index of the top frame of each of the last jdk.ExecutionSample events before "
      "this one in the file. Their stacks have 0 there, so that they can be shared.",
      ALWAYS,
      FIELD(INTS, offsets, "offsets", "Offsets", "How many follow this field, in the order of the samples"))

EVENT(UNSAMPLED_TIME, unsampled_time, "jfrprof.UnsampledTime", "Unsampled Time",
      "CPU time of the targets that perf events could not sample, since the last such event.",
      ALWAYS,
      FIELD(DURATION, cpu_time, "cpuTime", "CPU Time", "")
      FIELD(STRING, reason, "reason", "Reason", "Where it was spent"))

EVENT(HANDLED_FAULT, handled_fault, "jfrprof.HandledFault", "Handled Fault",
      "The last signal of a crash that a process handled itself. Written only if it then fails.",
      ALWAYS WITH_STACK,
      EVENT_THREAD
      EVENT_STACK
      FIELD(INT, signal, "signal", "Signal", "")
      FIELD(STRING, name, "name", "Signal Name", "")
      MERGED_COUNT
      FAULT_FIELDS)

EVENT(THREAD_STACK, thread_stack, "jfrprof.ThreadStack", "Thread Stack",
      "Where a thread was at a dump, or as its process died. Those of a dump share a start time.",
      /* no setting turns it off */,
      EVENT_THREAD
      EVENT_STACK
      FIELD(BOOL, dying, "dying", "Dying", "Its process was ending. The other fields are empty")
      FIELD(STRING, state, "state", "State", "running, or as in jfrprof.Stall, like the rest")
      FIELD(STRING, kind, "kind", "Kind", "")
      FIELD(ADDRESS, lock, "lock", "Lock", "")
      FIELD(THREAD, holder, "holder", "Holder", ""))

EVENT(DEADLOCK, deadlock, "jfrprof.Deadlock", "Deadlock",
      "One thread in a cycle of mutexes. Written at each dump, and at the end, while it lasts.",
      ALWAYS WITH_STACK,
      EVENT_THREAD
      EVENT_STACK
      FIELD(ADDRESS, lock, "lock", "Lock", "The mutex that it waits for")
      FIELD(THREAD, holder, "holder", "Holder", "The next thread in the cycle")
      FIELD(INT, position, "position", "Position", "In the cycle, from 0")
      FIELD(INT, cycle_length, "cycleLength", "Cycle Length", "In threads")
      FIELD(DURATION, waited, "waited", "Waited",
	    "At least. Without stalls, it counts from the first look that found the thread waiting"))

EVENT(ALLOCATION_SIZE, allocation_size, "jfrprof.AllocationSize", "Allocation Size",
      "Comes just before the jdk.ObjectAllocationSample with its start time, which has no room for it.",
      ALWAYS,
      FIELD(BYTES, size, "size", "Size", "Of the block that was sampled"))

#undef ALWAYS
#undef IN_PROFILE
#undef WITH_STACK
#undef EVERY_SECOND
#undef EVERY_CHUNK
#undef EVENT_THREAD
#undef EVENT_STACK
#undef EVENT_DURATION
#undef PROCESS_ID
#undef PROCESS_NAME
#undef STANDARD_ERROR
#undef PERIODIC_REPORT
#undef MERGED_COUNT
#undef MERGED_DURATION
#undef FAULT_FIELDS
#undef WAIT_FIELDS
/* clang-format on */
