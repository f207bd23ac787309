# frozen_string_literal: true

# What a snapshot of many threads, a recording of many fibers and a large core each cost.

require 'json'
require 'optparse'
require 'tmpdir'

RBSAMPLE = File.join(ENV.fetch('RBSAMPLE_BUILD'), 'rbsample')
ASYNC_SERVER = File.expand_path('../../fixtures/incidents/async_server.rb', __dir__)
CROWD = File.expand_path('../workloads/crowd.rb', __dir__)

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
end

def median(values)
  values.sort[values.size / 2]
end

def with_ruby(*arguments, **options)
  IO.popen([RbConfig.ruby, *arguments], 'r+', **options) do |ruby|
    ruby.each_line.find { |line| line.start_with?('ready') }
    yield ruby
  ensure
    Process.kill(:KILL, ruby.pid)
  end
end

# The time for which the busy thread has been neither on a CPU nor queued for one.
def stopped_ms(ruby)
  Process.kill(:PWR, ruby.pid)
  clocks = JSON.parse(ruby.gets.delete_prefix('mark'))
  clocks['wall'] - clocks['cpu'] - clocks['queued']
end

# A hypervisor's time counts as stopped too, so the count of stops is the surer figure.
def stops(pid)
  File.read("/proc/#{pid}/task/#{pid}/status")[/^voluntary_ctxt_switches:\s*(\d+)/, 1].to_i
end

def time_snapshot(ruby, command)
  before = [stopped_ms(ruby), stops(ruby.pid), now]
  system(*command, '--pid', ruby.pid.to_s, out: File::NULL, exception: true)
  after = [now, stops(ruby.pid), stopped_ms(ruby)].reverse
  after.zip(before).map { |late, early| late - early }
end

def report_snapshots(command, results)
  stopped, count, took = results.transpose.map { |values| median(values) }
  puts "#{command.join(' ')}: #{count} stop(s), #{stopped.round(3)} ms stopped, " \
       "#{took.round} ms in all"
end

def measure_snapshots(options)
  commands = [[RBSAMPLE, 'snapshot'], [RBSAMPLE, 'snapshot', '--locals']]
  commands << [options[:other], 'snapshot'] if options[:other]
  with_ruby(CROWD, '2000') do |ruby|
    rounds = Array.new(15) { commands.map { |command| time_snapshot(ruby, command) } }
    commands.zip(rounds.transpose) { |command, results| report_snapshots(command, results) }
  end
end

def record_fibers(count, capture)
  with_ruby(ASYNC_SERVER, '0', count.to_s) do |ruby|
    ruby.puts(['spin'] * 6)
    before = Process.times
    system(RBSAMPLE, 'record', '-q', '--capture', capture, '--pid', ruby.pid.to_s, '-d', '5s',
           '-o', 'fibers.rbsample', exception: true)
    %i[cutime cstime].sum { |clock| Process.times[clock] - before[clock] }
  end
end

def measure_fibers(_options)
  %w[kernel ptrace].product([0, 10_000]) do |capture, count|
    cpu = record_fibers(count, capture)
    report = JSON.parse(IO.popen([RBSAMPLE, 'report', 'fibers.rbsample', '-f', 'json'], &:read))
    ticks, duration = report['recording'].values_at('ticks', 'duration_ms')
    puts "#{count} fibers, #{capture}: #{(1000 * ticks / duration).round} Hz, own CPU " \
         "#{(100_000 * cpu / duration).round(1)}%, #{File.size('fibers.rbsample') / 1024} KiB"
  end
end

def dump_core(gigabytes)
  with_ruby(CROWD, '20', gigabytes.to_s, rlimit_core: Process::RLIM_INFINITY) do |ruby|
    Process.kill(:TRAP, ruby.pid)
    ruby.read
  end
  Dir['core*'].first or abort 'there is no core: kernel.core_pattern must be "core"'
end

def measure_core(options)
  core = dump_core(options[:gigabytes])
  puts "a core of #{(File.stat(core).blocks * 512 / 1e9).round(1)} GB on disk:"
  system('/usr/bin/time', '-f', '%e s, %M KiB', RBSAMPLE, 'snapshot', '--core', core, '--locals',
         '--native', 'all', out: File::NULL, exception: true)
end

options = { gigabytes: 10 }
parts = OptionParser.new('Usage: bench/incidents [OPTION...] [snapshots|fibers|core]') do |parser|
  parser.on('--other PATH', 'another build, whose snapshot is timed by turns with this one')
  parser.on('--gigabytes N', Integer, 'the size of the core (10)')
end.parse(ARGV, into: options)
parts = %w[snapshots fibers core] if parts.empty?
options[:other] &&= File.expand_path(options[:other])
$stdout.sync = true
Dir.mktmpdir do |folder|
  Dir.chdir(folder) { parts.each { |part| send("measure_#{part}", options) } }
end
