# frozen_string_literal: true

require 'open3'
require_relative 'target'

RATE = 1000
# Another rbsample to measure beside this one, such as the last release.
BASELINE = ENV.fetch('RBSAMPLE_BASELINE', nil)
RBSAMPLE = File.join(ENV.fetch('RBSAMPLE_BUILD'), 'rbsample')
CACHE = ENV.fetch('RBSAMPLE_CACHE')

def capture(*command)
  output, errors, status = Open3.capture3(*command)
  raise Failure, "#{command.join(' ')} failed: #{errors}" unless status.success?

  output
end

# No profiler at all. The others override what they need, and write into the current folder.
class Profiler
  def env
    {}
  end

  # What to run beside the target, if anything.
  def command(_pid, _seconds); end

  # The share of the ticks due that gave a sample.
  def kept(_target, _seconds); end

  def suits?(_workload)
    true
  end

  def pausable?
    true
  end

  # In seconds.
  def warm_up
    0.5
  end

  # For one that does not end by itself.
  def stop(_pid); end

  def pause(_pid, _target); end

  def resume(pid, target)
    pause(pid, target)
  end
end

class Rbsample < Profiler
  def initialize(*options, program: RBSAMPLE)
    super()
    @program = program
    @options = options
  end

  def command(pid, seconds)
    [@program, 'record', '-q', '--pid', pid, '-r', RATE, '-d', seconds, '-o', 'out.rbsample',
     *@options].map(&:to_s)
  end

  def pause(pid, _target)
    Process.kill('TSTP', pid)
    Process.wait(pid, Process::WUNTRACED)
  end

  def resume(pid, _target)
    Process.kill('CONT', pid)
  end

  def recording
    JSON.parse(capture(RBSAMPLE, 'report', 'out.rbsample', '--format', 'json')).fetch('recording')
  end

  def kept(*)
    taken, missed = recording.fetch_values('ticks', 'missed_ticks')
    taken.fdiv(taken + missed)
  end
end

class RbsampleMemory < Rbsample
  # The first, denser sampling has eased off by then.
  def warm_up
    3
  end

  def suits?(workload)
    workload.allocates
  end
end

# At its own rate of 99 Hz.
class RbsampleDaemon < Rbsample
  def command(pid, _seconds)
    [@program, 'daemon', '--pid', pid.to_s, '--dir', 'window', '--listen', '0', *@options]
  end

  def stop(pid)
    Process.kill('TERM', pid)
  end

  def kept(*); end

  def warm_up
    3
  end

  def suits?(workload)
    workload.script == 'rails.rb'
  end
end

class Rbspy < Profiler
  def command(pid, seconds)
    cached = File.join(CACHE, 'tools/bin/rbspy')
    [File.exist?(cached) ? cached : 'rbspy', 'record', '--silent', '--pid', pid, '--rate', RATE,
     '--duration', seconds, '--format', 'collapsed', '--file', 'out.collapsed',
     '--raw-file', 'out.raw.gz'].map(&:to_s)
  end

  # Stopping it would stop the target too.
  def pausable?
    false
  end

  def kept(_target, seconds)
    File.foreach('out.collapsed').sum { |line| line.b[/\d+$/].to_i }.fdiv(RATE * seconds)
  end
end

class Stackprof < Profiler
  def env
    { 'BENCH_STACKPROF' => "wall #{1_000_000 / RATE}" }
  end

  def pause(_pid, target)
    Process.kill('USR2', target.pid)
  end

  def kept(target, _seconds)
    result = target.stackprof_so_far
    result[:samples] / (result[:ms] / 1000 * RATE)
  end
end

class StackprofObjects < Stackprof
  def initialize(interval)
    super()
    @interval = interval
  end

  def env
    { 'BENCH_STACKPROF' => "object #{@interval}" }
  end

  def kept(*); end

  def suits?(workload)
    workload.allocates
  end
end

class Bare < Profiler
  def initialize(program)
    super()
    @program = program
  end

  def command(pid, seconds)
    [File.join(ENV.fetch('RBSAMPLE_BUILD'), 'bench', @program), pid, RATE, seconds].map(&:to_s)
  end

  def pause(pid, _target)
    Process.kill('USR1', pid)
  end

  def kept(_target, seconds)
    File.read('out.log').to_f / (RATE * seconds)
  end

  # It samples one thread, and cannot tell which is running.
  def suits?(workload)
    workload.busy
  end
end

PROFILERS = {
  'none' => Profiler.new,
  'bare' => Bare.new('bare'),
  'bare-kernel' => Bare.new('bare_kernel'),
  'baseline' => BASELINE && Rbsample.new(program: BASELINE),
  'baseline-daemon' => BASELINE && RbsampleDaemon.new(program: BASELINE),
  'rbsample' => Rbsample.new,
  'rbsample-ptrace' => Rbsample.new('--capture', 'ptrace'),
  'rbsample-daemon' => RbsampleDaemon.new,
  'rbsample-ptrace-daemon' => RbsampleDaemon.new('--capture', 'ptrace'),
  'rbsample-exact' => Rbsample.new('--exact'),
  'rbsample-no-native' => Rbsample.new('--native', 'none'),
  'rbsample-nonblocking' => Rbsample.new('--nonblocking'),
  'rbsample-allocations' => RbsampleMemory.new('--allocations'),
  'rbsample-ptrace-allocations' => RbsampleMemory.new('--allocations', '--capture', 'ptrace'),
  'rbsample-retained' => RbsampleMemory.new('--retained'),
  'stackprof' => Stackprof.new,
  'stackprof-objects' => StackprofObjects.new(1),
  'stackprof-objects-1000' => StackprofObjects.new(1000),
  'rbspy' => Rbspy.new
}.compact.freeze
