// Lets a Mono program steer Tapline. Compile this file into the program. See tapline-mono(7).
using System;
using System.Runtime.InteropServices;

namespace Tapline
{
    /// <summary>Without the agent, the methods do nothing.</summary>
    internal static class Profiler
    {
        /// <summary>Whether the program is being profiled.</summary>
        public static bool IsAttached => HasAgent && tapline_mono_is_attached() != 0;

        /// <summary>Switches on a list of classes, such as "alloc,gc".</summary>
        public static void Enable(string classes)
        {
            if (HasAgent)
                tapline_mono_enable(classes);
        }

        /// <summary>Switches off a list of classes.</summary>
        public static void Disable(string classes)
        {
            if (HasAgent)
                tapline_mono_disable(classes);
        }

        /// <summary>Makes a full collection, and records every object that survives it.</summary>
        public static void Heapshot(string name = null)
        {
            if (HasAgent)
                tapline_mono_heapshot(name);
        }

        // Looked up once, since the runtime remembers a failed lookup anyway.
        static readonly bool HasAgent = FindAgent();

        static bool FindAgent()
        {
            try {
                tapline_mono_is_attached();
                return true;
            } catch (TypeLoadException) { // the library or the entry point is missing
                return false;
            }
        }

        [DllImport("__Internal")] static extern int tapline_mono_is_attached();
        [DllImport("__Internal")] static extern void tapline_mono_enable(string classes);
        [DllImport("__Internal")] static extern void tapline_mono_disable(string classes);
        [DllImport("__Internal")] static extern void tapline_mono_heapshot(string name);
    }
}
