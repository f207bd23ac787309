# frozen_string_literal: true

require 'json'

Failure = Class.new(StandardError)

# `busy` says that the main thread does all the work and never waits.
Workload = Struct.new(:title, :script, :arguments, :busy, :allocates)

WORKLOADS = {
  'loop' => Workload.new('A CPU loop on a 55-frame stack', 'loop.rb', %w[55 0], true),
  'threads' => Workload.new('The loop beside 500 sleeping threads', 'loop.rb', %w[55 500], true),
  'deep' => Workload.new('The loop on a 9,000-frame stack', 'loop.rb', %w[9000 0], true),
  'rubocop' => Workload.new('RuboCop', 'rubocop.rb', [], true, true),
  'rails' => Workload.new('Rails under Puma', 'rails.rb', [], false, true),
  'thread-tasks' => Workload.new('A thread per task', 'tasks.rb', %w[thread 20000], false, true),
  'fork-tasks' => Workload.new('A process per task', 'tasks.rb', %w[fork 500000], false, true),
  'allocating' => Workload.new('A loop of allocations', 'allocating.rb', [], true, true)
}.freeze

# A running workload, and the load on it if it is a server.
class Target
  PATIENCE = 120

  def self.run(workload, env: {}, ruby: RbConfig.ruby)
    script = File.expand_path("../workloads/#{workload.script}", __dir__)
    target = new(IO.popen(env, [ruby, '-W0', script, *workload.arguments]))
    target.start
    yield target
  ensure
    target&.close
  end

  def initialize(output)
    @output = output
  end

  def pid
    @output.pid
  end

  def start
    url = await('ready')[:url]
    @load = spawn('wrk', '-t1', '-c4', '-d1h', url, out: File::NULL) if url
  end

  # The target's clocks, in ms, and the work that it has done.
  def mark
    Process.kill('PWR', pid)
    await('mark')
  end

  def stackprof_so_far
    Process.kill('TERM', pid)
    await('stackprof')
  end

  def close
    [@load, pid].compact.each { |child| Process.kill('KILL', child) }
    Process.wait(@load) if @load
    @output.close
  end

  private

  def await(word)
    while IO.select([@output], nil, nil, PATIENCE) && (line = @output.gets)
      first, data = line.split(' ', 2)
      return JSON.parse(data, symbolize_names: true) if first == word
    end
    raise Failure, "the workload never said '#{word}'"
  end
end
