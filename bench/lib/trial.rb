# frozen_string_literal: true

require_relative 'profilers'
require_relative 'throughput'

# One profiler on one fresh process. The window that is measured leaves out attaching and writing.
class Trial
  MARGIN = 0.5

  def initialize(workload, profiler, seconds)
    @workload = workload
    @profiler = profiler
    @window = seconds
    @duration = (profiler.warm_up + seconds + MARGIN).ceil
  end

  # Shares are from 0 to 1. What does not apply is left out.
  def run
    Target.run(@workload, env: @profiler.env) do |target|
      command = @profiler.command(target.pid, @duration)
      @pid = spawn(*command, %i[out err] => 'out.log') if command
      figures = measure(target)
      finish
      figures.merge(kept: @profiler.kept(target, @duration), speed: speed(target)).compact
    ensure
      Process.wait(@pid) if @pid && Process.kill('KILL', @pid)
    end
  end

  private

  def speed(target)
    Throughput.new(target, @profiler).measure(@window) if @profiler.pausable?
  end

  def measure(target)
    sleep @profiler.warm_up
    first = mark(target)
    sleep @window
    spent = mark(target).to_h { |name, value| [name, value - first.fetch(name)] }
    shares(spent).merge(megabytes: peak_megabytes)
  end

  def shares(spent)
    wall, cpu, queued, work, profiler_cpu =
      spent.values_at(:wall, :cpu, :queued, :work, :profiler_cpu)
    raise Failure, 'the workload did no work' unless work.positive?

    { stopped: @workload.busy ? (wall - cpu - queued) / wall : nil,
      cpu: profiler_cpu&./(wall) }
  end

  def mark(target)
    clocks = target.mark
    # The kernel's id for the CPU clock of a whole process, as clock_getcpuclockid makes it.
    clocks[:profiler_cpu] = Process.clock_gettime((~@pid << 3) | 2, :float_millisecond) if @pid
    clocks
  end

  def peak_megabytes
    File.read("/proc/#{@pid}/status")[/^VmHWM:\s*(\d+)/, 1]&.to_f&./(1024) if @pid
  end

  def finish
    return unless @pid

    @profiler.stop(@pid)
    _, status = Process.wait2(@pid)
    @pid = nil
    raise Failure, "the profiler failed: #{File.read('out.log').scrub}" unless status.success?
  end
end
