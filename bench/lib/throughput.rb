# frozen_string_literal: true

# A machine's speed drifts by more than a profiler costs. So the profiler is switched on and off
# five times a second under one process, and each slice is compared with its neighbour.
class Throughput
  SLICE = 0.15
  SETTLING = 0.04
  LONGEST_UNIT = 100 # in slices

  def initialize(target, profiler)
    @target = target
    @profiler = profiler
  end

  # The work done with the profiler on, as a share of that done with it off.
  def measure(seconds)
    command = @profiler.command(@target.pid, 3600)
    @pid = spawn(*command, %i[out err] => 'out.log', pgroup: true) if command
    sleep @profiler.warm_up if command
    ratio(Array.new((seconds / SLICE).ceil) { [slice(:pause), slice(:resume)] })
  ensure
    Process.wait(@pid) if @pid && Process.kill('KILL', @pid)
  end

  private

  # A pair that the machine stalled in says nothing of the profiler.
  def ratio(pairs)
    spare = pairs.size / 5
    on, off = pairs.sort_by { |first, second| first / second }[spare..-spare - 1].transpose
    on.sum / off.sum
  end

  def slice(next_step)
    sleep SETTLING
    first = @target.mark
    last = mark_after(first)
    @profiler.public_send(next_step, @pid, @target)
    (last[:work] - first[:work]) / (last[:worked_at] - first[:worked_at])
  end

  # A unit of work may take longer than a slice.
  def mark_after(first)
    LONGEST_UNIT.times do
      sleep SLICE
      mark = @target.mark
      return mark if mark[:work] > first[:work]
    end
    raise Failure, 'the workload has stopped working'
  end
end
