//go:build linux && (amd64 || arm64)

package nvidia

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// toolkit returns the folder with CUDA's include and lib, or skips the test.
func toolkit(t *testing.T) string {
	folder := os.Getenv("BASIN_TEST_CUDA")
	if folder == "" {
		t.Skip("needs BASIN_TEST_CUDA, a folder with CUDA's include and lib")
	}
	return folder
}

const headers = "#include <cuda.h>\n#include <nvrtc.h>\n#include <cublas_api.h>\n"

func gxx(t *testing.T, mode, source string) string {
	include, complaints := filepath.Join(toolkit(t), "include"), new(strings.Builder)
	command := exec.Command("g++", mode, "-std=c++17", "-DCUBLASAPI=", "-I", include, "-I", filepath.Join(include, "cccl"), "-x", "c++", "-")
	command.Stdin, command.Stderr = strings.NewReader(source), complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, complaints)
	}
	return string(output)
}

// passes<G, C> is whether Go's type, written as G, can stand for C's.
const passes = `#include <type_traits>
#include <cstdint>
struct handle; struct anything;
template <class G, class C> constexpr bool passes() {
	using namespace std;
	using To = remove_cv_t<remove_pointer_t<C>>;
	if constexpr (is_same_v<G, handle>) return is_pointer_v<C>;
	else if constexpr (is_same_v<G, anything>) return is_pointer_v<C> || is_same_v<C, CUdeviceptr>;
	else if constexpr (is_pointer_v<G> && is_void_v<To>) return true;
	else if constexpr (is_pointer_v<G>) return is_pointer_v<C> && passes<remove_pointer_t<G>, To>();
	else return sizeof(G) == sizeof(C) && (is_enum_v<C> || is_integral_v<C> && is_signed_v<G> == is_signed_v<C>);
}
template <class R, class... G, class S, class... C> constexpr bool fits(S (*)(C...), R *, G *...) { return passes<R, S>() && (passes<G, C>() && ...); }
`

func inC(t *testing.T, goType ast.Expr) string {
	if pointer, ok := goType.(*ast.StarExpr); ok {
		return inC(t, pointer.X) + "*"
	}
	name, ok := map[string]string{
		"int32": "int32_t", "uint32": "uint32_t", "int64": "int64_t", "uint64": "uint64_t",
		"byte": "char", "string": "char*", "uintptr": "handle", "unsafe.Pointer": "anything",
	}[types.ExprString(goType)]
	if !ok {
		t.Fatalf("no C type for %s", types.ExprString(goType))
	}
	return name
}

// Each function must have the header's symbol, and parameters of its names and types. Each constant must have its value.
func TestTheBindingAgreesWithNVIDIAsHeaders(t *testing.T) {
	declared := gxx(t, "-E", headers)
	file, err := parser.ParseFile(token.NewFileSet(), "api.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	checks, functions := headers+passes, 0
	for node := range ast.Preorder(file) {
		if constant, ok := node.(*ast.ValueSpec); ok {
			checks += fmt.Sprintf("static_assert(%s == %s);\n", strings.TrimSpace(constant.Comment.Text()), types.ExprString(constant.Values[0]))
		}
		field, ok := node.(*ast.Field)
		if !ok || field.Tag == nil {
			continue
		}
		symbol, signature := reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("c"), field.Type.(*ast.FuncType)
		arguments, names := []string{"(" + inC(t, signature.Results.List[0].Type) + "*)0"}, []string{}
		for _, parameter := range signature.Params.List {
			for _, name := range parameter.Names {
				arguments, names = append(arguments, "("+inC(t, parameter.Type)+"*)0"), append(names, `[^,()]*\b`+name.Name)
			}
		}
		// After the preprocessor, a function that has a newer version is declared under that one's name alone.
		prototype := regexp.MustCompile(`(const char ?\*|\w+ )\s*(` + symbol + `\((?i:` + strings.Join(names, ",") + `)\);)`).FindStringSubmatch(declared)
		if prototype == nil {
			t.Errorf("the headers have no %s with those parameters", symbol)
			continue
		}
		// A copy of it has no overloads.
		checks += fmt.Sprintf("%s copy_%s\nstatic_assert(fits(copy_%s, %s));\n", prototype[1], prototype[2], symbol, strings.Join(arguments, ", "))
		functions++
	}
	if want := reflect.TypeFor[cudaAPI]().NumField() + reflect.TypeFor[nvrtcAPI]().NumField() + reflect.TypeFor[cublasAPI]().NumField(); functions != want {
		t.Errorf("checked %d functions of %d", functions, want)
	}
	gxx(t, "-fsyntax-only", checks)
}

func TestLibrariesAreSoughtWherePipPutsThem(t *testing.T) {
	environment := t.TempDir()
	t.Setenv(pathVariable, "")
	t.Setenv("VIRTUAL_ENV", environment)
	for _, wheel := range []string{"cu13", "cuda_nvrtc", "cublas"} { // CUDA 13's share the first
		folder := filepath.Join(environment, "lib/python3.12/site-packages/nvidia", wheel, "lib")
		if err := os.MkdirAll(folder, 0o755); err != nil || !slices.Contains(libraryFolders(), folder) {
			t.Errorf("%s is not among %v: %v", folder, libraryFolders(), err)
		}
	}
}

func TestTheRealNVRTCCompilesAndItsCubinIsCached(t *testing.T) {
	t.Setenv(pathVariable, filepath.Join(toolkit(t), "lib"))
	t.Setenv(cacheVariable, t.TempDir())
	const source = `extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }`
	for _, capability := range []int32{80, 89, 90} {
		c, err := newCompiler(newestCUDA, capability)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.cubin("void broken("); err == nil || !strings.Contains(err.Error(), "basin.cu(1): error") {
			t.Errorf("a broken source: %v", err)
		}
		compilations, compile := 0, c.nvrtc.Compile
		c.nvrtc.Compile = func(program uintptr, n int32, options **byte) int32 {
			compilations++
			return compile(program, n, options)
		}
		for round, want := range []int{1, 1, 2} {
			cubin, err := c.cubin(source)
			if err != nil || !bytes.HasPrefix(cubin, []byte("\x7fELF")) || !bytes.Contains(cubin, []byte(".text.twice")) || compilations != want {
				t.Fatalf("round %d: %d bytes after %d compilations, %v", round, len(cubin), compilations, err)
			}
			kept, _ := filepath.Glob(filepath.Join(c.cache, "*.cubin"))
			for i := 0; round == 1 && i < len(kept); i++ {
				if err := os.Truncate(kept[i], 100); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}
