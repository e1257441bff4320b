package org.mxcore;

import java.io.Serializable;

/**
 * One step of one plan, over all the calls that a {@link Profiler} recorded.
 *
 * @param phase "forward", "backward", "reduce", "update", "metric", "eager" or "prepare"
 * @param node the graph's node that it came from, or ""
 * @param kernel the kernel's name, with what was fused into it
 * @param device where it ran, such as "cpu:0"
 * @param calls how often it ran
 * @param seconds of all the calls together
 * @param flops of one call computed the plain way, for convolutions, matrix products and recurrences; otherwise 0
 */
public record ProfiledStep(
        String phase, String node, String kernel, String device, long calls, double seconds, double flops)
        implements Serializable {}
