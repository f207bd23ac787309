# frozen_string_literal: true

# Labels and queries on Debian 13's Rails and Puma. The shop uses DATABASE_URL, or else SQLite.

require 'json'
require 'tmpdir'

RBSAMPLE = File.join(ENV.fetch('RBSAMPLE_BUILD'), 'rbsample')
FRAMEWORKS = File.join(ENV.fetch('RBSAMPLE_CACHE'), 'frameworks/debian-13')
FIXTURES = File.expand_path('../../fixtures', __dir__)

# Each label has its path's first word, and frames that only its own requests can have.
ENDPOINTS = {
  'OrdersController#index' => ['orders', %r{OrdersController|orders/index}],
  'ProductsController#show' => ['products', %r{ProductsController|products/}],
  'PricesController#quote' => ['quote', /PricesController|PriceBook/],
  'GET /health/:id' => ['health', /<class:Shop>/]
}.freeze
SHOP_PATHS = %w[/orders /products/% /quote /health/%].freeze

def output_of(*command)
  output = IO.popen(command, &:read)
  Process.last_status.success? ? output : abort("#{command.join(' ')} failed")
end

def rbsample_json(command, *options)
  JSON.parse(output_of(RBSAMPLE, command, 'run.rbsample', '-f', 'json', *options))
end

def median(values)
  values.sort[(values.size - 1) / 2]
end

def running(*command, **options)
  pid = spawn(*command, **options)
  yield pid
ensure
  Process.kill('INT', pid)
  Process.wait(pid)
end

def with_puma(app, env = {})
  File.write('puma.log', '')
  command = ["#{FRAMEWORKS}/bin/ruby", "#{FRAMEWORKS}/root/usr/bin/puma"]
  running(env, *command, '-C', "#{FIXTURES}/web/puma.rb", app, out: 'puma.log') do |pid|
    sleep 0.1 until File.read('puma.log').scan(/^worker/).size == 2
    yield pid.to_s, File.read('puma.log')[%r{http://[\d.:]+}]
  end
end

def client(url, rounds, paths)
  ['ruby', "#{FIXTURES}/web/client.rb", url, '3', rounds.to_s, *paths]
end

def record(pid, *options)
  [RBSAMPLE, 'record', '-q', '--pid', pid, '-o', 'run.rbsample', *options]
end

def samples_in(frames, *filter)
  lines = output_of(RBSAMPLE, 'report', 'run.rbsample', '-f', 'collapsed', *filter).lines
  lines.grep(frames).sum { |line| line.split.last.to_i }
end

# All of a label's samples, those in another's code, and those of its own code that lack it.
def sample_counts(label)
  own = ENDPOINTS.fetch(label).last
  others = Regexp.union(ENDPOINTS.values.map(&:last) - [own])
  [samples_in(//, '--label', label), samples_in(others, '--label', label),
   samples_in(own) - samples_in(own, '--label', label)]
end

def accuracy_row(label)
  word = ENDPOINTS.fetch(label['name']).first
  times = File.read('clock.log').scan(/^#{word} (.*)/).flatten.map(&:to_f)
  [label['name'], label['count'], times.size, label['p50_ms'], median(times).round(1),
   *sample_counts(label['name'])].join(' | ')
end

def accuracy(options)
  with_puma("#{FIXTURES}/shop/config.ru", 'SHOP_COMPACTS' => '1') do |pid, url|
    running(*record(pid, *options)) do
      sleep 1
      output_of(*client(url, 300, SHOP_PATHS))
    end
  end
  puts "#{rbsample_json('report').dig('recording', 'samples')} stacks were read.", '',
       '| Label | Count | By its clock | p50 | By its clock | Samples | Wrong | Unlabelled |',
       '|---|--:|--:|--:|--:|--:|--:|--:|'
  rbsample_json('requests')['labels'].each { |label| puts "| #{accuracy_row(label)} |" }
end

def children_cpu
  Process.times.then { |times| times.cutime + times.cstime }
end

# In microseconds for each tick, since rbsample may lower its rate.
def own_cpu(pid, options)
  before = children_cpu
  output_of(*record(pid, '-d', '3s', *options))
  (children_cpu - before) * 1e6 / rbsample_json('report').dig('recording', 'ticks')
end

def cost_row(title, pid, url, options)
  running('wrk', '-t1', '-c4', '-d10m', url, out: File::NULL) do
    pairs = Array.new(15) { [own_cpu(pid, options), own_cpu(pid, [*options, '--no-auto-labels'])] }
    with, without = pairs.transpose.map { |times| median(times).round }
    puts "| #{title} | #{with} | #{without} | #{median(pairs.map { _1 / _2 }).round(2)} |"
  end
end

def cost(options)
  puts '| Workload | CPU for a tick, µs | With --no-auto-labels | Ratio |', '|---|--:|--:|--:|'
  IO.popen(['ruby', "#{__dir__}/../workloads/rails.rb"]) do |server|
    cost_row('Rails under Puma', server.pid.to_s, server.gets[%r{http://[^"]+}], options)
    Process.kill('KILL', server.pid)
  end
  with_puma("#{FIXTURES}/shop/config.ru") do |pid, url|
    cost_row('41 queries a request', pid, "#{url}/orders", options)
  end
end

Dir.mktmpdir { |folder| Dir.chdir(folder) { send(ARGV.first, ARGV.drop(1)) } }
