            costs = [bench.overhead(mode, command, native_workloads.ENV) for mode in MODES.values()]
            row(name, *costs)
