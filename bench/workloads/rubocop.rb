# frozen_string_literal: true

# RuboCop checking one small source again and again, with all its default cops. Each check is the
# same work, so that a few of them are enough to time.

require_relative 'harness'
require 'rubocop'

SOURCE = File.read(File.expand_path('../lib/throughput.rb', __dir__))[/^class.*?^  private$/m]
CONFIG = RuboCop::ConfigLoader.default_configuration
COPS = RuboCop::Cop::Registry.new(RuboCop::Cop::Registry.global.enabled(CONFIG))

def check
  source = RuboCop::ProcessedSource.new("#{SOURCE}\nend\n", 3.1, 'sample.rb')
  source.config = CONFIG if source.respond_to?(:config=)
  source.registry = COPS if source.respond_to?(:registry=)
  RuboCop::Cop::Team.mobilize(COPS, CONFIG, {}).investigate(source)
end

abort 'RuboCop could not parse its sample' if check.processed_source.ast.nil?
20.times { check }
Harness.repeat { check }
