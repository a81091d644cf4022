// The ndrt command: its arguments, and its exit status.

#include <ndrt/runtime/devices.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "cli/src/commands.h"

namespace ndrt::detail::cli {
namespace {

enum Exit { success = 0, answered_no = 1, bad_request = 2, cannot_access = 3, bad_file = 4, other_failure = 5 };

constexpr const char* kFooter = R"(Files are MXNet's .params, npz, npy or safetensors, told apart by their content.
A file to read may also be a pipe, - for standard input, or a Hugging Face model's index.json or folder.
Run `ndrt COMMAND --help` for a command's options.

Exit status:
  0  done; for diff, the files agree
  1  the files differ, or a model fails inspect --check
  2  a bad option, pattern, name or shape, a model that cannot run, or a conversion that would lose data
  3  a file cannot be read or written
  4  a file is damaged, foreign or over a limit
  5  any other failure, such as a lack of memory)";

Exit status_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::value:
    case ErrorKind::type:
    case ErrorKind::index:
    case ErrorKind::not_found: return bad_request;
    case ErrorKind::io: return cannot_access;
    case ErrorKind::format: return bad_file;
    default: return other_failure;
  }
}

Context parse_context(std::string_view name) {
  if (name == "cpu" || name == "gpu") return name == "cpu" ? cpu() : gpu();
  int id = 0;
  if (name.starts_with("gpu:")) std::from_chars(name.begin() + 4, name.end(), id);
  if (name != fmt::format("gpu:{}", id))
    fail(ErrorKind::value, "--context: expected cpu, gpu or gpu:N, got {}", quote(name));
  return gpu(id);
}

using Texts = std::vector<std::string>;

CLI::Option* add_parsed(CLI::App& command, const char* name, const char* placeholder,
                        const std::function<void(const std::string&)>& parse, const char* help) {
  return command.add_option_function<std::string>(name, parse, help)->type_name(placeholder);
}

/// Keeps the text as it was given, even if it is empty.
CLI::Option* add_text(CLI::App& command, const char* name, const char* placeholder, auto& kept, const char* help) {
  return add_parsed(command, name, placeholder, [&kept](const std::string& text) { kept = text; }, help);
}

/// An option that may be given many times, with one value each.
void add_each(CLI::App& command, const char* name, const char* placeholder, Texts& kept, const char* help) {
  const auto keep = [&kept](const std::string& text) { kept.push_back(text); };
  command.add_option(name, CLI::callback_t(), help)->type_name(placeholder)->take_all()->each(keep);
}

class Arguments {
 public:
  Arguments() {
    app_.footer(kFooter);
    app_.set_version_flag("--version", NDRT_VERSION);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->column_width(32);
    add_inspect();
    add_diff();
    add_convert();
    add_run();
    CLI::App& ops = add_command("ops", "List the ops, or describe one", "Example: ndrt ops softmax",
                                [this] { describe_ops(op_); });
    add_text(ops, "OP", "", op_, "An op's name or alias");
    add_command("devices", "Show the build and the devices, or why there is no GPU", "",
                [] { std::cout << describe_installation(); });
  }

  Exit run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);  // Once every argument is accepted, this runs the command.
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? success : bad_request;
    }
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return bad_request;
    }
    if (!std::cout.flush()) throw Error(ErrorKind::io, "cannot write to standard output");
    return status_;
  }

 private:
  CLI::App& add_command(const char* name, const char* help, const char* footer,
                        const std::function<void()>& action) {
    return *app_.add_subcommand(name, help)->footer(footer)->callback(action);
  }

  FileLimits limits() const { return file_limits(fmt::to_string(fmt::join(limits_, ","))); }

  void add_limit(CLI::App& command) {
    add_each(command, "--limit", "NAME=N", limits_,
             "Change a limit on what a file may ask for, such as growth=1000");
  }

  static CLI::Option* add_select(CLI::App& command, Naming& naming) {
    return add_text(command, "--select", "REGEX", naming.select,
                    "Take only the arrays in whose names this is found");
  }

  static void add_naming(CLI::App& command, Naming& naming) {
    add_select(command, naming);
    add_each(command, "--strip-prefix", "TEXT", naming.strip_prefixes,
             "Drop this from the start of names; may be repeated");
    add_each(command, "--rename", "REGEX=TEXT", naming.renames,
             "Replace the first match in each name; $1 is a group; may be repeated");
    const auto set_names = [&](const std::string& style) {
      if (style != "torch") throw CLI::ValidationError("--names", "expected torch, got " + quote(style));
      naming.for_torch = true;
    };
    add_parsed(command, "--names", "torch", set_names,
               "Name Gluon's parameters as PyTorch's load_state_dict expects");
  }

  static void add_outputs(CLI::App& command, Texts& outputs) {
    add_each(command, "--output", "NAME", outputs, "A model's output to take, such as fc1_output; may be repeated");
  }

  void add_inspect() {
    CLI::App& command = add_command("inspect", "List a file's arrays, or a model's layers",
                                    "Example: ndrt inspect model.params --select weight --stats\n"
                                    "Example: ndrt inspect model-symbol.json --shape data=1,3,224,224",
                                    [this] { status_ = inspect(inspect_, limits()) ? success : answered_no; });
    add_text(command, "FILE", "", inspect_.file, "A file of arrays, or a model's -symbol.json")->required();
    add_text(command, "PARAMS", "", inspect_.parameters, "That model's parameters");
    CLI::Option* stats = command.add_flag("--stats", inspect_.stats,
                                          "Add the range, mean, deviation, non-finite count and a histogram");
    CLI::Option* select = add_select(command, inspect_.naming);
    add_text(command, "--values", "NAME", inspect_.values, "Print one array; with --json, every element")
        ->excludes(stats, select);
    add_each(command, "--shape", "NAME=N,N", inspect_.shapes,
             "An input's shape, to show the layers' shapes and sizes; may be repeated");
    add_outputs(command, inspect_.outputs);
    CLI::Option* json = command.add_flag("--json", inspect_.json, "Print JSON");
    CLI::Option* check = command.add_flag("--check", inspect_.check,
                                          "List what keeps a model from running, and exit 1 if anything does");
    command.add_flag("--dot", inspect_.dot, "Draw a model, for Graphviz")->excludes(json, check);
    add_limit(command);
  }

  void add_diff() {
    CLI::App& command = add_command("diff", "Compare two files, in any formats",
                                    "Elements agree if |a - b| <= atol + rtol * |b|, whatever their dtypes. "
                                    "Options on names apply to both files.\n"
                                    "Example: ndrt diff model.params half.safetensors --rtol 1e-3",
                                    [this] { status_ = diff(diff_, limits()) ? success : answered_no; });
    add_text(command, "A", "", diff_.a, "One file")->required();
    add_text(command, "B", "", diff_.b, "The other")->required();
    command.add_option("--atol", diff_.atol, "The absolute tolerance; 0 by default");
    command.add_option("--rtol", diff_.rtol, "The relative tolerance; 0 by default");
    add_naming(command, diff_.naming);
    command.add_flag("--all", diff_.all, "List the equal arrays too");
    command.add_flag("--json", diff_.json, "Print JSON");
    add_limit(command);
  }

  void add_convert() {
    CLI::App& command =
        add_command("convert", "Write a file's arrays in another format, dtype or naming",
                    "Names are selected, stripped, renamed and then given to --names.\n"
                    "Example: ndrt convert model.params model.safetensors --names torch --dtype float16",
                    [this] { convert(convert_, limits()); });
    add_text(command, "IN", "", convert_.in, "The file to read")->required();
    add_text(command, "OUT", "", convert_.out,
             "The file to write: .params, .npz, .npy or .safetensors, or - with --format")
        ->required();
    add_parsed(
        command, "--dtype", "DTYPE", [&](const std::string& name) { convert_.dtype = parse_dtype(name); },
        "Give floating arrays a floating dtype, or integer arrays an integer one");
    add_naming(command, convert_.naming);
    add_parsed(
        command, "--format", "FORMAT",
        [&](const std::string& name) { convert_.options.format = parse_file_format(name); },
        "mxnet, npz, npy or safetensors, whatever OUT ends in");
    command.add_flag("--compress", convert_.options.compress, "Compress an npz");
    command.add_flag("--force", convert_.force, "Write even if values, members or metadata are lost");
    add_limit(command);
  }

  void add_run() {
    CLI::App& command = add_command("run", "Run an exported model on the arrays of a file",
                                    "Options on names apply to the arrays of IN.\n"
                                    "Example: ndrt run model-symbol.json model-0000.params images.npy scores.npz",
                                    [this] { run_model(run_, limits()); });
    add_text(command, "SYMBOL", "", run_.symbol, "The model's -symbol.json")->required();
    add_text(command, "PARAMS", "", run_.parameters, "Its parameters")->required();
    add_text(command, "IN", "", run_.in, "Its input as npy, or its inputs by name as npz")->required();
    add_text(command, "OUT", "", run_.out, "The npz to write, or -")->required();
    add_outputs(command, run_.outputs);
    add_parsed(
        command, "--context", "DEVICE", [&](const std::string& name) { run_.context = parse_context(name); },
        "cpu, which is the default, gpu, or gpu:N");
    add_parsed(
        command, "--dtype", "DTYPE", [&](const std::string& name) { run_.dtype = parse_dtype(name); },
        "What to compute in, such as float16");
    add_naming(command, run_.naming);
    add_limit(command);
  }

  CLI::App app_{"Looks inside, compares and converts parameter files, and runs exported models.", "ndrt"};
  Exit status_ = success;
  Texts limits_;
  InspectRequest inspect_;
  DiffRequest diff_;
  ConvertRequest convert_;
  RunRequest run_;
  std::optional<std::string> op_;
};

Exit report(const char* message, Exit status) {
  std::cerr << "ndrt: " << printable(message) << '\n';
  return status;
}

}  // namespace
}  // namespace ndrt::detail::cli

int main(int argc, char** argv) {
  using namespace ndrt::detail::cli;
  try {
    return Arguments().run(argc, argv);
  } catch (const ndrt::Error& error) {
    return report(error.what(), status_for(error.kind()));
  } catch (const std::bad_alloc&) {
    return report("the host is out of memory", other_failure);
  } catch (const std::exception& error) {
    return report(error.what(), other_failure);
  }
}
